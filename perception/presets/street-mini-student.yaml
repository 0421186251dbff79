# A ResNet-18 learns a street-mini run's labels and depth on the same unlabelled frames. Give it --teacher RUN.
classes: "7"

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
    crop: [256, 256]
    scale: [0.8, 1.2]
    rare_crops: 0.5
    batch: 2

targets:
  kitti:
    stills: {name: kitti_semantics, split: testing}
    video: {name: kitti_raw, split: mini_train_files.txt}
    val_labels: {name: kitti_semantics, split: training}
    val_depth: {name: kitti_raw, split: mini_test_files.txt}
    size: [1120, 336]
  camvid_day:
    stills: {name: camvid, split: train_day}
    val_labels: {name: camvid, split: test_day}
    size: [656, 496]
  camvid_dusk:
    stills: {name: camvid, split: train_dusk}
    val_labels: {name: camvid, split: test_dusk}
    size: [656, 496]

model:
  encoder: {name: resnet18.a1_in1k}
  pyramid: {width: 64, normalised: false}
  depth: {widths: [8, 24, 48, 64], focal: 650}
  input: {}

source_labels:
  class_weights: {object: 2, human: 2}
source_depth: {edges: 0.5, too_far: 1}

stages:
  teaching:
    steps: 1000
    weights: {source_labels: 0.05, source_depth: 0.1, teacher_labels: 0.5, teacher_depth: 1}
    rates: {encoder: 4.0e-4, decoders: 2.0e-3}
    warmup_steps: 30
    clip_norm: 2
    batch_norm: frozen

save_every: 100
inspect_every: 200
