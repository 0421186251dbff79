format: 1
sources:
  world:
    size:
    - 96
    - 64
    stills:
      name: world
      split: null
      root: null
      world:
        frames: 4
        seed: 0
        looks:
        - clear
        fov: 81.4
        camera: null
        mount_height: 1.65
    video: null
    batch: 3
    video_batch: null
    crop:
    - 64
    - 64
    scale:
    - 1.0
    - 1.2
    jitter: 0.2
    val_labels: null
    val_depth: null
targets:
  dusk:
    size:
    - 96
    - 64
    stills: null
    video:
      name: world
      split: null
      root: null
      world:
        frames: 3
        seed: 1
        looks:
        - dusk
        fov: 81.4
        camera: null
        mount_height: 1.65
    batch: 2
    video_batch: null
    crop: null
    scale:
    - 1.0
    - 1.0
    jitter: 0.2
    val_labels: null
    val_depth: null
  fog:
    size:
    - 64
    - 64
    stills:
      name: world
      split: null
      root: null
      world:
        frames: 3
        seed: 2
        looks:
        - fog
        fov: 81.4
        camera: null
        mount_height: 1.65
    video: null
    batch: 3
    video_batch: null
    crop: null
    scale:
    - 1.0
    - 1.0
    jitter: 0.2
    val_labels: null
    val_depth: null
use_targets: null
use_as_source: null
stages:
  warm_up:
    steps: 2
    weights:
      source_labels: 1.0
      source_depth: 1.0
      sfm: 1.0
      confusion: 0.1
      adversary: 0.1
    optimiser: adamw
    rates:
      encoder: 0.0001
      decoders: 0.001
      agnostic_head: null
      terms: 0.0001
    weight_decay: 0.01
    warmup_steps: 0
    decay: poly
    drops: []
    clip_norm: null
    batch_norm: batch
  self_training:
    steps: 3
    weights:
      source_labels: 1.0
      source_depth: 1.0
      sfm: 1.0
      pseudo_labels: 1.0
      restyled_labels: 1.0
      consistency: 1.0
      distillation: 1.0
    optimiser: adamw
    rates:
      encoder: 0.0001
      decoders: 0.001
      agnostic_head: null
      terms: 0.0001
    weight_decay: 0.01
    warmup_steps: 0
    decay: poly
    drops: []
    clip_norm: null
    batch_norm: batch
classes: '7'
model:
  encoder:
    name: test_resnet
    weights: random
    options: {}
    trained_blocks: null
    style_sites: null
    fuse: false
  pyramid:
    kind: fpn
    width: 16
  head: light
  depth:
    widths:
    - 8
    - 8
    - 8
    - 8
    spacing: log
    limits:
    - 0.3
    - 240.0
    camera_cues: true
    focal: 56.0
init_from: null
source_labels:
  class_weights: {}
source_depth:
  error: log
  max_depth: 80.0
  far_weight: 0.1
  class_weights: {}
  other_weight: 1.0
sfm:
  pose_encoder: test_resnet
  pose_weights: random
  pose_shrink: 2
  align: true
  smoothness: 0.001
  equalise: true
confusion:
  ramp: 10.0
adversary:
  maps: entropy
  width: 4
coast:
  refresh_every: 2
  gamma: 1.0
  partners: all
  class_weights: {}
extra_terms: []
seed: 0
accumulate: 1
precision: fp32
guards:
  max_skipped: 3
  patience: 200
data_root: /data
cache_dir: ~/.cache/street-perception
packs: null
workers: 0
threads: 1
save_every: 1000
log_every: 1
inspect_every: 500
