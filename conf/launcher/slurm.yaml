# @package _global_
# A Slurm job array. Point MVPD_CACHE_DIR at storage that the nodes share. Needs the `submitit` extra.
defaults:
  - override /hydra/launcher: submitit_slurm

trainer:
  threads: 2

hydra:
  launcher:
    cpus_per_task: 2
    mem_gb: 8
    timeout_min: 60
