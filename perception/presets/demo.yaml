# Every term and both of CoaST's stages in a few minutes on a CPU, with no dataset:
# from the virtual world in clear weather to other streets of it at dusk and in fog.
classes: "7"

sources:
  clear:
    stills: {name: world, world: {frames: 160, looks: [clear]}}
    size: [192, 64]
    jitter: 0.4

targets:
  dusk:
    video: {name: world, world: {frames: 40, looks: [dusk], seed: 1}}
    val_labels: &dusk {name: world, world: {frames: 16, looks: [dusk], seed: 2}}
    val_depth: *dusk
    size: [192, 64]
    batch: 2
  fog:
    stills: {name: world, world: {frames: 40, looks: [fog], seed: 3}}
    val_labels: &fog {name: world, world: {frames: 16, looks: [fog], seed: 4}}
    val_depth: *fog
    size: [192, 64]
    batch: 2

model:
  encoder: {name: resnet18.a1_in1k}
  pyramid: {width: 48}
  depth: {focal: 112}

sfm: {pose_encoder: mobilenetv3_small_100.lamb_in1k}
adversary: {width: 16}
coast: {refresh_every: 40}

stages:
  warm_up:
    steps: 160
    weights: {source_labels: 0.33, source_depth: 1, sfm: 0.5, confusion: 0.02, adversary: 0.05}
    rates: {encoder: 3.0e-4, decoders: 2.0e-3, terms: 3.0e-4}
    warmup_steps: 10
  self_training:
    steps: 60
    weights:
      source_labels: 0.33
      source_depth: 1
      sfm: 0.5
      pseudo_labels: 0.2
      restyled_labels: 0.1
      consistency: 0.1
      distillation: 0.5
    rates: {encoder: 1.0e-4, decoders: 5.0e-4, terms: 3.0e-4}
    warmup_steps: 10

save_every: 100
inspect_every: 100
