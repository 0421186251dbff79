# street-mini's network and stages, for your own footage. Use it as the `base` of a file that names the targets:
#
#   base: footage
#   targets:
#     day: {footage: clips/day.mp4, camera: {fov: 90, mount_height: 1.4}}
#
# docs/footage.md has the rest.
base: street-mini

sources:
  world:
    # Rendered for each target's camera, which also decides the settings that are null here.
    for_targets: true
    stills: {world: {camera: null}}
    size: null
    crop: null
    scale: null

targets: null

# The cues tie the horizon to the principal point. A field of view only guesses at that, and dashcams get re-aimed.
model: {depth: {camera_cues: false}}
