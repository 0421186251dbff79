# The model that the package ships: a frozen DINOv2-S, and decoders trained in the virtual world alone.
# Each source is one shape of image, seen through a new camera in every street.
# No source is augmented, so the encoder sees each frame once and its features are cached.
classes: "19"

sources:
  strip:
    stills:
      name: world
      world: &streets
        frames: 512
        seed: 101
        random_camera: {focal: [400, 860]}
        looks: [clear, overcast, sunset, dusk, fog, night, rain, snow]
        queues: 0.25
        artefacts: 0.6
    size: [864, 256]
    <<: &unaugmented {batch: 2, jitter: 0, flip: false}
  wide:
    stills:
      name: world
      world: {<<: *streets, seed: 102, frames: 640, random_camera: {focal: [160, 1000]}}
    size: [528, 304]
    <<: *unaugmented
  square:
    stills:
      name: world
      world: {<<: *streets, seed: 103, frames: 576, random_camera: {focal: [260, 900]}}
    size: [528, 400]
    <<: *unaugmented
  upright:
    stills:
      name: world
      world: {<<: *streets, seed: 104, frames: 256, random_camera: {focal: [280, 900]}}
    size: [304, 464]
    <<: *unaugmented

model:
  encoder: {name: vit_small_patch14_dinov2.lvd142m, options: {patch_size: 16}, trained_blocks: 0}
  pyramid: {kind: transformer, width: 192}
  depth: {kind: attention, widths: [6, 32, 64, 144], focal: 560}
  input: {}

source_labels:
  class_weights:
    {sidewalk: 1.7, wall: 2.5, fence: 1.2, pole: 2.3, traffic light: 2.5, traffic sign: 2,
     person: 0.8, rider: 1.2, truck: 1.3, bus: 1.2, train: 2, motorcycle: 2, bicycle: 1.3}
source_depth:
  class_weights: {pole: 2, person: 3, rider: 3, car: 2, truck: 2, bus: 2}
  edges: 1
  too_far: 1

stages:
  source:
    steps: 1600
    weights: {source_labels: 0.4, source_depth: 0.5}
    rates: {decoders: 1.8e-3, agnostic_head: 8.0e-3}
    weight_decay: 0.05
    warmup_steps: 50
    clip_norm: 2

workers: 0
save_every: 100
