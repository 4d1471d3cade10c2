# @package _global_
# One single-threaded worker for each core. Needs the `joblib` extra.
defaults:
  - override /hydra/launcher: joblib

trainer:
  threads: 1
  accelerator: cpu  # or every process would open a CUDA context of its own
