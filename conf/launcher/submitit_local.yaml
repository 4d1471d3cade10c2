# @package _global_
# One single-threaded process for each job, no more at once than there are cores. Needs the `submitit` extra.
defaults:
  - override /hydra/launcher: submitit_local

trainer:
  threads: 1
  accelerator: cpu  # or every process would open a CUDA context of its own

hydra:
  sweeper:
    max_batch_size: ${cores:}
