# The model that the package ships: a frozen DINOv2-S, and decoders trained in the virtual world alone.
# Each source is one shape of image, seen through a new camera in every street.
# No source is augmented, so the encoder sees each frame once and its features are cached.
classes: "19"

sources:
  strip:
    stills:
      name: world
      world: &streets
        frames: 500
        seed: 101
        random_camera: {focal: [340, 800]}
        looks: [clear, overcast, sunset, dusk, fog, night, rain, snow]
        queues: 0.25
        artefacts: 0.6
    size: [736, 224]
    <<: &unaugmented {batch: 1, jitter: 0, flip: false}
  wide:
    stills:
      name: world
      world: {<<: *streets, seed: 102, frames: 600, random_camera: {focal: [160, 1000]}}
    size: [528, 304]
    <<: *unaugmented
  square:
    stills:
      name: world
      world: {<<: *streets, seed: 103, frames: 600, random_camera: {focal: [230, 860]}}
    size: [464, 352]
    <<: *unaugmented
  upright:
    stills:
      name: world
      world: {<<: *streets, seed: 104, frames: 250, random_camera: {focal: [280, 900]}}
    size: [304, 464]
    <<: *unaugmented

model:
  encoder: {name: vit_small_patch14_dinov2.lvd142m, options: {patch_size: 16}, trained_blocks: 0}
  pyramid: {kind: transformer, width: 192}
  depth: {kind: attention, widths: [8, 24, 48, 144], focal: 560}
  input: {}

source_labels:
  class_weights:
    {wall: 1.5, fence: 1.5, pole: 2, traffic light: 3, traffic sign: 3, person: 3, rider: 3, motorcycle: 3, bicycle: 3}
source_depth:
  class_weights: {pole: 2, person: 3, rider: 3, car: 2, truck: 2, bus: 2}
  edges: 1

stages:
  source:
    steps: 2500
    weights: {source_labels: 0.25, source_depth: 0.5}
    rates: {decoders: 1.5e-3}
    weight_decay: 0.05
    warmup_steps: 50
    clip_norm: 2

workers: 0
save_every: 100
