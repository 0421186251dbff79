# The base adapts to your own footage, by street-mini's recipe. Use it as the `base` of a file that names the targets:
#
#   base: footage
#   targets:
#     day: {footage: clips/day.mp4, camera: {mount_height: 1.4}}
#
# docs/footage.md has the rest.
base: street-mini

sources:
  world:
    # Rendered for each target's camera, which also decides the settings that are null here.
    for_targets: true
    stills: {world: {camera: null, frames: 40}}
    size: null
    crop: null
    scale: null

targets: null

classes: "19"
points: {frames: 80}

stages: # at higher rates, since it is these very streets that matter
  warm_up: {steps: 220, rates: {decoders: 1.0e-3}}
  self_training: {steps: 60, rates: {decoders: 3.0e-4}}
