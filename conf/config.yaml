# Types and default values are in mvpd_torch/config.py (`schema`). `flags` carries --data and --out.
defaults:
  - schema
  - data: null
  - features: null
  - _self_
  - experiment: null
  - launcher: null
  - flags
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  output_subdir: null  # each run writes its own config.yaml
