# @package _global_
# A trained encoder, the shipped one unless checkpoint= names another, fine-tuned on a few labels.
defaults:
  - tpc
  - override /task: tpc_classifier
  - override /model: encoder
  - override /optimizer: adamw
  - _self_

shipped_checkpoint: tpc_encoder
start_from_shipped: always

data:
  batch_size: 16
  validation_share: 0.15
task:
  plane_weight: 0.0
  augmentation: ${data.views} # how events are varied in training
sampler:
  shortest_epoch: 0
optimizer:
  lr: 1.0e-4
trainer:
  max_epochs: 20
