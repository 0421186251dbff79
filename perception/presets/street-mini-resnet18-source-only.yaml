# The control for street-mini-resnet18: the same steps on the world alone.
base: street-mini-resnet18

stages:
  warm_up:
    weights: {confusion: 0, adversary: 0}
  self_training:
    weights: {pseudo_labels: 0, restyled_labels: 0, consistency: 0, distillation: 0}
