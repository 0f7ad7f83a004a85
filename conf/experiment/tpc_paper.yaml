# @package _global_
# The settings of arXiv:2511.11221.
defaults:
  - tpc
  - override /task: tpc_classifier
  - override /model: resnet14_paper
  - override /optimizer: adam

task:
  plane_weight: 0.0
  augmentation:
    shift: 0.9
    mirror: false
    gain: 1.0
    hot_share: 0.0
    clipped_share: 0.0

data:
  batch_size: 64
  rough_runs: null
sampler:
  shortest_epoch: 0
optimizer:
  lr: 5.0e-4
  weight_decay: 1.0e-4
scheduler:
  T_max: 13 # of 15 epochs, so the rate is zero in epoch 14 and then rises again
trainer:
  max_epochs: 15
  gradient_clip_val: 1.0

evaluator:
  probe:
    standardise: false

importer:
  _target_: recolab.tpc.models.resnet.ResNet.from_state_dict
  _partial_: true
  _convert_: all
  detector: ${data.detector}
