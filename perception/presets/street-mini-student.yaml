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
    size: [960, 288]
    crop: [256, 256]
    scale: [0.9, 1.2]
    rare_crops: 0.5
    batch: 1

targets:
  kitti:
    stills: {name: kitti_semantics, split: testing}
    video: {name: kitti_raw, split: mini_train_files.txt}
    val_labels: {name: kitti_semantics, split: training}
    val_depth: {name: kitti_raw, split: mini_test_files.txt}
    size: [960, 288]
    batch: 3
  camvid_day:
    stills: {name: camvid, split: train_day}
    val_labels: {name: camvid, split: test_day}
    size: [608, 448]
  camvid_dusk:
    stills: {name: camvid, split: train_dusk}
    val_labels: {name: camvid, split: test_dusk}
    size: [608, 448]
    batch: 1

model:
  encoder: {name: resnet18.a1_in1k}
  pyramid: {width: 96, normalised: false}
  depth: {widths: [8, 24, 48, 64], focal: 560, horizon_noise: 1}
  input: {focal: 560, areas: [150000, 280000], uncalibrated_area: 220000}

teaching: {frames: 250, dice: 1}
source_depth: {edges: 0.5, too_far: 0.5}

stages:
  teaching:
    steps: 2400
    weights: {source_labels: 0.05, source_depth: 0.2, teacher_labels: 0.5, teacher_depth: 1}
    rates: {encoder: 2.5e-4, decoders: 2.0e-3} # with frozen BatchNorm, a faster encoder loses the rare classes
    warmup_steps: 30
    clip_norm: 2
    batch_norm: frozen # since a batch holds one domain

save_every: 400
inspect_every: 400
