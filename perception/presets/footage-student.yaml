# A ResNet-18 learns an adapted run's labels and depth on that run's own footage, by street-mini-student's recipe:
#
#   perception-train --config footage-student --teacher runs/mine
#
# For --teacher base, use it as the `base` of a file that names the targets. docs/student.md has the rest.
base: street-mini-student

# All three come from the teacher, unless you give them.
teacher: null
targets: null
classes: null

sources:
  world:
    for_targets: true
    stills: {world: {camera: null, frames: 40}}
    size: null
    crop: null
    scale: null
