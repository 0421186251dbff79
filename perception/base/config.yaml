format: 1
sources:
  strip:
    size:
    - 864
    - 256
    stills:
      name: world
      split: null
      root: null
      world:
        frames: 512
        seed: 101
        looks:
        - clear
        - overcast
        - sunset
        - dusk
        - fog
        - night
        - rain
        - snow
        fov: 81.4
        camera: null
        mount_height: 1.65
        tilt: 0.0
        queues: 0.25
        random_camera:
          focal:
          - 400.0
          - 860.0
          mount_height:
          - 0.5
          - 3.0
          tilt:
          - -8.0
          - 18.0
          off_centre: 0.15
        artefacts: 0.6
      table: null
      image_suffix: ''
      mask_suffix: ''
      camera: null
    video: null
    batch: 2
    video_batch: null
    crop: null
    scale:
    - 1.0
    - 1.0
    jitter: 0.0
    flip: false
    val_labels: null
    val_depth: null
    camera: null
    mask: null
    frame_size: null
    footage_frames: null
    video_stream: null
  wide:
    size:
    - 528
    - 304
    stills:
      name: world
      split: null
      root: null
      world:
        frames: 640
        seed: 102
        looks:
        - clear
        - overcast
        - sunset
        - dusk
        - fog
        - night
        - rain
        - snow
        fov: 81.4
        camera: null
        mount_height: 1.65
        tilt: 0.0
        queues: 0.25
        random_camera:
          focal:
          - 160.0
          - 1000.0
          mount_height:
          - 0.5
          - 3.0
          tilt:
          - -8.0
          - 18.0
          off_centre: 0.15
        artefacts: 0.6
      table: null
      image_suffix: ''
      mask_suffix: ''
      camera: null
    video: null
    batch: 2
    video_batch: null
    crop: null
    scale:
    - 1.0
    - 1.0
    jitter: 0.0
    flip: false
    val_labels: null
    val_depth: null
    camera: null
    mask: null
    frame_size: null
    footage_frames: null
    video_stream: null
  square:
    size:
    - 528
    - 400
    stills:
      name: world
      split: null
      root: null
      world:
        frames: 576
        seed: 103
        looks:
        - clear
        - overcast
        - sunset
        - dusk
        - fog
        - night
        - rain
        - snow
        fov: 81.4
        camera: null
        mount_height: 1.65
        tilt: 0.0
        queues: 0.25
        random_camera:
          focal:
          - 260.0
          - 900.0
          mount_height:
          - 0.5
          - 3.0
          tilt:
          - -8.0
          - 18.0
          off_centre: 0.15
        artefacts: 0.6
      table: null
      image_suffix: ''
      mask_suffix: ''
      camera: null
    video: null
    batch: 2
    video_batch: null
    crop: null
    scale:
    - 1.0
    - 1.0
    jitter: 0.0
    flip: false
    val_labels: null
    val_depth: null
    camera: null
    mask: null
    frame_size: null
    footage_frames: null
    video_stream: null
  upright:
    size:
    - 304
    - 464
    stills:
      name: world
      split: null
      root: null
      world:
        frames: 256
        seed: 104
        looks:
        - clear
        - overcast
        - sunset
        - dusk
        - fog
        - night
        - rain
        - snow
        fov: 81.4
        camera: null
        mount_height: 1.65
        tilt: 0.0
        queues: 0.25
        random_camera:
          focal:
          - 280.0
          - 900.0
          mount_height:
          - 0.5
          - 3.0
          tilt:
          - -8.0
          - 18.0
          off_centre: 0.15
        artefacts: 0.6
      table: null
      image_suffix: ''
      mask_suffix: ''
      camera: null
    video: null
    batch: 2
    video_batch: null
    crop: null
    scale:
    - 1.0
    - 1.0
    jitter: 0.0
    flip: false
    val_labels: null
    val_depth: null
    camera: null
    mask: null
    frame_size: null
    footage_frames: null
    video_stream: null
targets: {}
use_as_source: null
stages:
  source:
    steps: 1600
    weights:
      source_labels: 0.4
      source_depth: 0.5
    optimiser: adamw
    rates:
      encoder: 0.0001
      decoders: 0.0018
      agnostic_head: 0.008
      terms: 0.0001
    weight_decay: 0.05
    warmup_steps: 50
    decay: poly
    drops: []
    clip_norm: 2.0
    batch_norm: batch
    supervise_agnostic_head: true
classes: '19'
model:
  encoder:
    name: vit_small_patch14_dinov2.lvd142m
    weights: hub
    options:
      patch_size: 16
    trained_blocks: 0
    style_sites: null
    fuse: false
  pyramid:
    kind: transformer
    width: 192
  head: light
  depth:
    kind: attention
    widths:
    - 6
    - 32
    - 64
    - 144
    spacing: log
    limits:
    - 0.3
    - 240.0
    camera_cues: true
    focal: 560.0
  head_classes: null
  input:
    focal: 700.0
    areas:
    - 200000
    - 380000
    uncalibrated_area: 300000
init_from: null
source_labels:
  class_weights:
    sidewalk: 1.7
    wall: 2.5
    fence: 1.2
    pole: 2.3
    traffic light: 2.5
    traffic sign: 2.0
    person: 0.8
    rider: 1.2
    truck: 1.3
    bus: 1.2
    train: 2.0
    motorcycle: 2.0
    bicycle: 1.3
source_depth:
  error: log
  too_far: 1.0
  max_depth: 80.0
  far_weight: 0.1
  class_weights:
    pole: 2.0
    person: 3.0
    rider: 3.0
    car: 2.0
    truck: 2.0
    bus: 2.0
  other_weight: 1.0
  edges: 1.0
sfm:
  pose_encoder: resnet18.a1_in1k
  pose_weights: hub
  pose_shrink: 2
  align: true
  smoothness: 0.001
  equalise: true
confusion:
  ramp: 10.0
  classifier: pooled
adversary:
  maps: entropy
  width: 64
coast:
  refresh_every: 10000
  gamma: 1.0
  teacher_zoom: 1.0
  partners: sampled
  class_weights: {}
extra_terms: []
terms: {}
seed: 0
accumulate: 1
precision: bf16
guards:
  max_skipped: 3
  patience: 200
  stall_seconds: 600.0
data_root: null
cache_dir: ~/.cache/street-perception
cache_gb: 50.0
feature_cache_gb: 20.0
packs: null
workers: 0
threads: null
save_every: 100
log_every: 10
inspect_every: 500
