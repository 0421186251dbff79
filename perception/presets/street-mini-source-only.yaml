# The control for street-mini: the base, given the same steps on the world alone.
base: street-mini

stages:
  warm_up:
    weights: {points: 0}
  self_training:
    weights: {points: 0, sfm: 0, pseudo_labels: 0, distillation: 0}
