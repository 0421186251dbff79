# The papers' terms where the gap is wide: a ResNet-18 from ImageNet learns labels in the virtual world, and adapts
# to street-mini's targets by gradient reversal and CoaST.
classes: "7"

sources:
  world:
    stills:
      name: world
      world:
        frames: 500
        queues: 0.15
        camera: {fx: 721.5377, fy: 721.5377, cx: 609.5593, cy: 172.854, width: 1242, height: 375}
    size: [640, 192]
    crop: [256, 176]
    scale: [0.92, 1.1]
    batch: 4
    jitter: 0.3

targets:
  kitti:
    stills: {name: kitti_semantics, split: testing}
    val_labels: {name: kitti_semantics, split: training}
    size: [576, 176]
    crop: [224, 176]
    scale: [1.0, 1.2]
    batch: 1
  camvid_day:
    stills: {name: camvid, split: train_day}
    val_labels: {name: camvid, split: test_day}
    <<: &camvid {size: [352, 256], crop: [192, 208], scale: [0.85, 1.1], batch: 1}
  camvid_dusk:
    stills: {name: camvid, split: train_dusk}
    val_labels: {name: camvid, split: test_dusk}
    <<: *camvid

model:
  encoder: {name: resnet18.a1_in1k}
  pyramid: {width: 64}
  depth: null

source_labels:
  class_weights: &rare {object: 2, human: 2}
adversary: {width: 16}
coast: {refresh_every: 30, teacher_mirrors: true, class_mix: true, class_weights: *rare}

# A batch holds one domain, so batch statistics would give each target another network than the one that is scored,
# and hide from the domain classifier what it should find.
stages:
  source:
    steps: 500
    weights: {source_labels: 0.25}
    rates: {encoder: 4.0e-4, decoders: 2.0e-3}
    warmup_steps: 20
  warm_up:
    steps: 100
    weights: {source_labels: 0.25, confusion: 0.02, adversary: 0.05}
    rates: {encoder: 1.0e-4, decoders: 5.0e-4, terms: 3.0e-4}
    warmup_steps: 10
    batch_norm: frozen
  self_training:
    steps: 200
    weights: {source_labels: 0.25, pseudo_labels: 0.3, restyled_labels: 0.1, consistency: 0.05, distillation: 1}
    rates: {encoder: 1.0e-4, decoders: 5.0e-4}
    warmup_steps: 20
    batch_norm: frozen

save_every: 100
