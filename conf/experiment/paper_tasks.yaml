# @package _global_
# For `evaluate`: the paper's three tasks, in one table.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task: detection,structural,malignancy
