# @package _global_
# The paper as written: mean MFCCs, sigmoid units, no ridge, no edited copies, and the larger output wins.
defaults:
  - override /features: paper

data:
  kinds: [a]

augmentation:
  copies: 0

model:
  hidden: 100
  ridge: 0.0
  activation: sigmoid
  clip: null
  input_scale: null
  balanced: false
  follow_age_sex: false
