# SfM alone, in the manner of Monodepth2 (Godard et al.). Its depth has no metric scale: read the median-scaled scores.
paper: Monodepth2

targets:
  kitti:
    video: {name: kitti_raw, split: eigen_zhou}
    val_depth: {name: kitti_raw, split: eigen}
    size: [640, 192]
    batch: 12

model:
  encoder: {name: resnet18.tv_in1k}
  pyramid: {kind: none}
  head: none
  # Ten times Monodepth2's limits, as our pose network's unit of length is ten times theirs.
  depth: {widths: [16, 32, 64, 128, 256], spacing: inverse, camera_cues: false, limits: [1, 1000]}

sfm: {pose_encoder: resnet18.tv_in1k, pose_shrink: 1, align: false}

stages:
  train:
    steps: 66340
    weights: {sfm: 1}
    rates: {encoder: 1.0e-4, decoders: 1.0e-4, terms: 1.0e-4}
    weight_decay: 0
    decay: none
    drops: [49755]
