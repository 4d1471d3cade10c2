# The defaults are those of FeatureConfig, in mvpd_torch/config.py.
