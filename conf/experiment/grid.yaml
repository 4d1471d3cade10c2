# @package _global_
# For `train`: hidden size against chunk size.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.hidden: 50,100,200,400,1000,2000
      data.chunk_size: 8,32,128,512
