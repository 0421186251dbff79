# The joint recipe at full scale: GTA5 and Virtual KITTI 2 -> KITTI, Cityscapes, IDD and Mapillary.
classes: "19"

sources:
  gta5:
    stills: {name: gta5}
    <<: &wide {size: [1024, 512], crop: [512, 512], scale: [1.0, 1.4], batch: 8}
    jitter: 0.3
  vkitti:
    stills: {name: vkitti2, split: train_disjoint} # without its copies of the drives on which depth is scored
    size: [1024, 320]
    crop: [640, 320]
    scale: [1.0, 1.15]
    batch: 8
    jitter: 0.3

targets:
  kitti:
    video: {name: kitti_raw, split: eigen_zhou}
    val_labels: {name: kitti_semantics, split: training}
    val_depth: {name: kitti_raw, split: eigen}
    size: [1024, 320]
    batch: 8
  cityscapes: {stills: {name: cityscapes}, val_labels: {name: cityscapes, split: val}, <<: *wide}
  idd: {stills: {name: idd}, val_labels: {name: idd, split: val}, <<: *wide}
  mapillary: {stills: {name: mapillary}, val_labels: {name: mapillary, split: val}, <<: *wide}

model:
  encoder: {name: vit_base_patch14_dinov2.lvd142m, options: {patch_size: 16}, trained_blocks: 6}
  pyramid: {width: 256}
  depth: {widths: [32, 64, 128, 256], focal: 600}

source_labels:
  class_weights: &rare {pole: 2, traffic light: 2, traffic sign: 2, person: 2, rider: 2, motorcycle: 2, bicycle: 2}
source_depth: {edges: 1}
points: {frames: 20000}
coast: {refresh_every: 10000, teacher_zoom: 1.4, teacher_mirrors: true, class_weights: *rare}

stages:
  source:
    steps: 10000
    weights: {source_labels: 0.2, source_depth: 1}
    rates: {encoder: 3.0e-5, decoders: 5.0e-4}
    warmup_steps: 1000
  warm_up:
    steps: 10000
    weights: {source_labels: 0.2, source_depth: 1, points: 1, sfm: 1, confusion: 0.02, adversary: 0.05}
    rates: {encoder: 1.5e-5, decoders: 2.0e-4}
    warmup_steps: 500
  self_training:
    steps: 30000
    weights:
      source_labels: 0.2
      source_depth: 1
      points: 1
      sfm: 1
      pseudo_labels: 0.3
      restyled_labels: 0.1
      consistency: 0.05
      distillation: 1
    rates: {encoder: 1.5e-5, decoders: 2.0e-4}
    warmup_steps: 500
