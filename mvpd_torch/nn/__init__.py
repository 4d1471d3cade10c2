"""Tensor code. It knows nothing of files, Lightning or Hydra."""
