# The control for `footage`: the same worlds, network, targets and steps, with no adaptation.
base: footage

stages:
  warm_up:
    weights: {sfm: 0, confusion: 0, adversary: 0}
  self_training:
    weights: {sfm: 0, pseudo_labels: 0, restyled_labels: 0, consistency: 0, distillation: 0}
