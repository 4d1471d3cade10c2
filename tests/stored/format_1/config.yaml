task: detection
seed: 0
data:
  source: auto
  root: /clinic/manifest.csv
  mapping: null
  labels: null
  channel: null
  screen_controls: false
  max_refused: 0.2
  chunk_size: 32
features:
  families:
  - mfcc_mean
  - modulation
  - timing
  - noise
  - phase
  - stability
  - measures
  sample_rate: 16000
  n_mfcc: 20
  n_mels: 40
  window_ms: 25.0
  hop_ms: 10.0
model:
  hidden: 30
  ridge: auto
  activation: tanh
  clip: 2.0
  input_scale: 1.0
  balanced: true
  sensitivity: null
split:
  test_fraction: 0.2
evaluation:
  folds: 5
  repeats: 3
  resamples: 1000
  prevalence: null
  external: null
trainer:
  accelerator: auto
  threads: null
