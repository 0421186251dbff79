# CoaST (Zhang et al.): GTA5 -> Cityscapes, IDD and Mapillary in 7 classes. Pick a pair with --use_targets.
paper: CoaST
classes: 7-mtda

sources:
  gta5:
    stills: {name: gta5}
    <<: &views {size: [640, 320], crop: [320, 160], scale: [0.5, 1.5], jitter: 0, batch: 4}

targets:
  cityscapes: {stills: {name: cityscapes}, val_labels: {name: cityscapes, split: val}, <<: *views}
  idd: {stills: {name: idd}, val_labels: {name: idd, split: val}, <<: *views}
  mapillary: {stills: {name: mapillary}, val_labels: {name: mapillary, split: val}, <<: *views}

model:
  encoder:
    name: resnet101.tv_in1k
    options: {output_stride: 8}
    style_sites: [layer1.0, layer1.1, layer1.2, layer2.0, layer2.1, layer2.2, layer2.3]
  pyramid: {kind: none}
  head: aspp
  depth: null

coast: {refresh_every: 10000, partners: all}

# The release steps each encoder weight about three times, so its encoder rates are tripled here.
stages:
  warm_up:
    steps: 60000
    weights: {source_labels: 1, adversary: 0.001}
    optimiser: sgd
    rates: {encoder: 7.5e-4, decoders: 2.5e-3, agnostic_head: 0, terms: 1.0e-4}
    weight_decay: 2.0e-4
    batch_norm: frozen
    supervise_agnostic_head: false
  self_training:
    steps: 60000
    # The release averages distillation over the classes too: 1/7.
    weights: {source_labels: 1, pseudo_labels: 1, restyled_labels: 1, consistency: 1, distillation: 0.142857}
    optimiser: sgd
    rates: {encoder: 3.0e-4, decoders: 1.0e-4, agnostic_head: 1.0e-3}
    weight_decay: 2.0e-4
