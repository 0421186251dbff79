# What each part of street-mini brings, on a schedule of at most 12 minutes a run on one CPU core.
config: street-mini
settings:
  stages.source.steps: 250
  stages.warm_up: {steps: 25, warmup_steps: 5}
  stages.self_training: {steps: 100, warmup_steps: 10}
  coast.refresh_every: 50
depth_splits: {unseen: mini_test_files.txt, video: mini_video_files.txt}
every: 3

rows:
  source-only:
    without: [confusion, sfm, adversary, pseudo_labels, distillation, restyled_labels, consistency]
    seeds: 3
  + GRL:
    without: [sfm, adversary, pseudo_labels, distillation, restyled_labels, consistency]
  + SfM:
    without: [adversary, pseudo_labels, distillation, restyled_labels, consistency]
  + adversarial warm-up:
    without: [pseudo_labels, distillation, restyled_labels, consistency]
  + pseudo-labels:
    without: [restyled_labels, consistency]
    settings: &unrectified {coast.teacher_zoom: 1, coast.gamma: 0}
  + CrossDoNorm:
    settings: *unrectified
  + rectification:
    settings: {coast.teacher_zoom: 1}
  all:
    seeds: 3
  all, with every partner:
    settings: {coast.partners: all}
  labels alone:
    without: [source_depth, sfm]
    settings: {model.depth: null}
    seeds: 3
  depth alone:
    without: [source_labels, adversary, pseudo_labels, distillation, restyled_labels, consistency]
    settings: {model.head: none}
  CamVid day as source, source-only:
    without: [source_depth, confusion, sfm, adversary, pseudo_labels, distillation, restyled_labels, consistency]
    settings: &real {use_as_source: camvid_day, targets.camvid_day.batch: 3, model.depth: null}
  CamVid day as source, all:
    without: [source_depth, sfm]
    settings: *real
