# @package _global_
# Our seed filter: a network that compares the seeds that share space points.
defaults:
  - seeds_acts
  - override /task: seeds
  - override /model: seeds
  - override /optimizer: adamw
  - override /scheduler: cosine

shipped_checkpoint: seeds
start_from_shipped: if_same_size

data:
  batch_size: 512
  examples: {_target_: recolab.tracking.training.examples.useful_seeds}
optimizer: {lr: 1.0e-3, weight_decay: 0.05}
trainer:
  max_epochs: 10

adapter: {_target_: recolab.tracking.training.seeds.adapt, _partial_: true}
importer: {_target_: recolab.tracking.models.seeds.filters.BestFirstFilter.from_onnx}
