# What each part of street-mini brings, on a short schedule.
config: street-mini
settings:
  stages.warm_up.steps: 100
  stages.self_training.steps: 50
depth_splits: {unseen: mini_test_files.txt, video: mini_video_files.txt}
every: 2

rows:
  source-only:
    without: [points, sfm, pseudo_labels, distillation]
  + points:
    without: [sfm, pseudo_labels, distillation]
  + photometric loss:
    without: [pseudo_labels, distillation]
  all: {}
  all, with a zoomed and mirrored teacher:
    settings: {coast.teacher_zoom: 1.4, coast.teacher_mirrors: true}
