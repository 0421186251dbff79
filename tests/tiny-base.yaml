# The base's network and way of training, in about a second.
classes: "19"
sources:
  wide:
    stills: {name: world, world: {frames: 5, random_camera: {focal: [50, 120]}}}
    size: [112, 64]
    batch: 2
    jitter: 0
    flip: false
model:
  encoder: {name: test_vit, weights: random, trained_blocks: 0}
  pyramid: {kind: transformer, width: 32}
  depth: {kind: attention, widths: [4, 8, 8, 16], focal: 80}
  input: {focal: 80, areas: [5000, 10000], uncalibrated_area: 6144}
stages:
  source:
    steps: 4
    weights: {source_labels: 1, source_depth: 1}
workers: 0
threads: 1
log_every: 1
