# MonoDEVSNet (Gurram et al.): Virtual KITTI 2 -> KITTI, with ResNet-18, whose five maps go straight to the decoder.
paper: MonoDEVSNet
classes: "19"

sources:
  vkitti:
    stills: {name: vkitti2}
    size: [640, 192]
    batch: 12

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
  depth: {widths: [16, 32, 64, 128, 256], spacing: inverse, camera_cues: false}

source_depth:
  error: metres
  far_weight: 0
  class_weights: {car: 1, truck: 1}
  other_weight: 0.5
sfm: {pose_encoder: resnet18.tv_in1k, pose_shrink: 1, align: false}
confusion: {classifier: monodevs, ramp: null}

stages:
  train:
    steps: 33170
    # The paper sums over four scales, in units of 3 m.
    weights: {source_depth: 1.3333, sfm: 1, confusion: 10}
    rates: {encoder: 1.0e-4, decoders: 1.0e-4, terms: 1.0e-4}
    weight_decay: 0
    decay: monodevs
