task: detection
task_type: auto
positive: null
seed: 0
data:
  source: auto
  root: /study/manifest.csv
  audio: null
  mapping: null
  labels: null
  channel: null
  kinds: null
  screen_controls: false
  max_refused: 0.2
  chunk_size: 32
features:
  families:
  - mfcc_mean
  - modulation
  - harmonics
  - aperiodicity
  - stability
  - drift
  - measures
  speech_families:
  - mfcc_stats
  - intonation
  - contrast
  - pulsing
  - texture
  - tempo
  sample_rate: 16000
  n_mfcc: 20
  n_mels: 40
  window_ms: 25.0
  hop_ms: 10.0
  encoder: null
  encoder_digest: null
augmentation:
  copies: 1
model:
  hidden: 30
  ridge: auto
  activation: tanh
  clip: 2.0
  input_scale: 0.4
  steadiness: null
  balanced: true
  balance_age_sex: false
  sensitivity: null
split:
  test_fraction: 0.2
  test_from: null
evaluation:
  folds: 5
  repeats: null
  resamples: 1000
  edited_speakers: 300
  prevalence: null
  leave_out: null
  external: null
trainer:
  accelerator: auto
  threads: null
