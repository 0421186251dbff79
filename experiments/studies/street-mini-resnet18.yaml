# What gradient reversal and CoaST bring to a ResNet-18, from the virtual world and from real labels.
config: street-mini-resnet18

rows:
  source-only:
    without: &adaptation [confusion, adversary, pseudo_labels, distillation, restyled_labels, consistency]
    seeds: 2
  all:
    seeds: 2
  CamVid day as source, source-only:
    without: *adaptation
    settings: &real {use_as_source: camvid_day, targets.camvid_day.batch: 4, stages.source.steps: 300}
  CamVid day as source, all:
    settings: *real
