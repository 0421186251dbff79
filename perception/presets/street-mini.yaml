# The joint recipe at a size for two CPU cores: the built-in virtual world -> KITTI and CamVid by day and at dusk.
# docs/datasets.md says which public frames it needs.
classes: "7"

sources:
  world:
    stills:
      name: world
      world:
        frames: 700
        queues: 0.15
        camera: {fx: 721.5377, fy: 721.5377, cx: 609.5593, cy: 172.854, width: 1242, height: 375}
    size: [640, 192]
    # As high as KITTI's whole frame: depth is read partly from the row, and lower crops shift its scale.
    crop: [256, 176]
    scale: [0.92, 1.1]
    batch: 3
    jitter: 0.3

targets:
  kitti:
    stills: {name: kitti_semantics, split: testing}
    video: {name: kitti_raw, split: mini_train_files.txt}
    val_labels: {name: kitti_semantics, split: training}
    val_depth: {name: kitti_raw, split: mini_test_files.txt}
    size: [576, 176]
    crop: [224, 176]
    scale: [1.0, 1.2]
    batch: 1
  camvid_day:
    stills: {name: camvid, split: train_day}
    val_labels: {name: camvid, split: test_day}
    size: [352, 256]
    crop: [192, 208]
    scale: [0.85, 1.1]
    batch: 1
  camvid_dusk:
    stills: {name: camvid, split: train_dusk}
    val_labels: {name: camvid, split: test_dusk}
    size: [352, 256]
    crop: [192, 208]
    scale: [0.85, 1.1]
    batch: 1

model:
  encoder: {name: vit_small_patch14_dinov2.lvd142m, options: {patch_size: 16}, trained_blocks: 4}
  pyramid: {width: 64}

source_labels:
  class_weights: {object: 2, human: 2}
source_depth:
  class_weights: {object: 2, human: 2, vehicle: 2}
  edges: 1
sfm: {pose_encoder: mobilenetv3_small_100.lamb_in1k}
adversary: {width: 16}
coast:
  refresh_every: 135
  teacher_zoom: 1.5
  class_weights: {object: 2, human: 2}

stages:
  source:
    steps: 500
    weights: {source_labels: 0.25, source_depth: 1.5}
    rates: {encoder: 6.0e-5, decoders: 2.0e-3}
    warmup_steps: 20
  warm_up:
    steps: 50
    weights: {source_labels: 0.25, source_depth: 1.5, sfm: 1, confusion: 0.02, adversary: 0.05}
    rates: {encoder: 3.0e-5, decoders: 7.0e-4, terms: 3.0e-4}
    warmup_steps: 10
  self_training:
    steps: 270
    weights:
      source_labels: 0.25
      source_depth: 1.5
      sfm: 1
      pseudo_labels: 0.3
      restyled_labels: 0.1
      consistency: 0.05
      distillation: 1
    rates: {encoder: 2.5e-5, decoders: 1.0e-3, terms: 3.0e-4}
    warmup_steps: 20

workers: 0
save_every: 100
inspect_every: 100
