# What `make demo` trains: the base adapts to one camera's unlabelled video of the virtual world at night.
classes: "7"
init_from: base

sources:
  clear:
    stills: {name: world, world: {frames: 96, looks: [clear, dusk], seed: 1, queues: 0.2, fov: 60}}
    size: [320, 160]
    batch: 2
    jitter: 0
    flip: false

targets:
  night:
    video: {name: world, world: {frames: 40, looks: [night], seed: 2, fov: 60}}
    val_labels: &night {name: world, world: {frames: 24, looks: [night], seed: 3, fov: 60}}
    val_depth: *night
    size: [320, 160]
    batch: 1

model:
  encoder: {name: vit_small_patch14_dinov2.lvd142m, options: {patch_size: 16}, trained_blocks: 0}
  pyramid: {kind: transformer, width: 192}
  depth: {kind: attention, widths: [6, 32, 64, 144], focal: 560}
  head_classes: "19"
  input: {}

source_labels:
  class_weights: {object: 2, human: 2}
source_depth: {edges: 1}
sfm: {pose_encoder: mobilenetv3_small_100.lamb_in1k}
coast:
  teacher_zoom: 1.5
  class_weights: {object: 2, human: 2}

stages:
  self_training:
    steps: 70
    weights: {source_labels: 0.25, source_depth: 1, sfm: 0.5, pseudo_labels: 0.3, distillation: 1}
    rates: {decoders: 2.0e-4, terms: 3.0e-4}
    warmup_steps: 10
