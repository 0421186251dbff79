# The base adapts, on two CPU cores, to KITTI and to CamVid by day and at dusk.
# docs/datasets.md says which public frames it needs.
classes: "7"
init_from: base

sources:
  world:
    stills:
      name: world
      world:
        frames: 64
        queues: 0.25
        artefacts: 0.5
        camera: {fx: 721.5377, fy: 721.5377, cx: 609.5593, cy: 172.854, width: 1242, height: 375}
    size: [1120, 336]
    crop: [256, 336]
    batch: 1

targets:
  kitti:
    stills: {name: kitti_semantics, split: testing}
    video: {name: kitti_raw, split: mini_train_files.txt}
    val_labels: {name: kitti_semantics, split: training}
    val_depth: {name: kitti_raw, split: mini_test_files.txt}
    size: [1120, 336]
    crop: [320, 336]
    # Without these the video's features are computed once. CoaST has a strong view of its own.
    <<: &plain {batch: 1, jitter: 0, flip: false}
  camvid_day:
    stills: {name: camvid, split: train_day}
    val_labels: {name: camvid, split: test_day}
    <<: &camvid {size: [656, 496], crop: [272, 400], <<: *plain}
  camvid_dusk:
    stills: {name: camvid, split: train_dusk}
    val_labels: {name: camvid, split: test_dusk}
    <<: *camvid

model:
  encoder: {name: vit_small_patch14_dinov2.lvd142m, options: {patch_size: 16}, trained_blocks: 0}
  pyramid: {kind: transformer, width: 192}
  depth: {kind: attention, widths: [6, 32, 64, 144], focal: 560, horizon_noise: 1}
  head_classes: "19"
  input: {}

source_labels:
  class_weights: {object: 2}
source_depth: {edges: 1, too_far: 1}
sfm: {equalise: false}
coast: {refresh_every: 100, gamma: 0}

stages:
  source: # the base has had this stage; another encoder gets it
    steps: 0
    weights: {source_labels: 0.4, source_depth: 0.5}
    rates: {encoder: 2.0e-4, decoders: 2.0e-3}
    warmup_steps: 20
  warm_up:
    steps: 200
    weights: {source_labels: 0.3, source_depth: 0.15, points: 1}
    rates: {decoders: 3.0e-4} # higher rates fit the one drive better, and other streets worse
    warmup_steps: 10
    clip_norm: 2
  self_training:
    steps: 200
    weights: {source_labels: 0.1, source_depth: 0.15, points: 1, sfm: 1, pseudo_labels: 0.5, distillation: 1}
    rates: {decoders: 2.0e-4}
    warmup_steps: 10
    clip_norm: 2

save_every: 100
inspect_every: 200
