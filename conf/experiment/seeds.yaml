# @package _global_
# Our seed filter: geometry inside the network, and best first among neighbours.
defaults:
  - seeds_acts
  - override /task: seeds
  - override /model: seeds
  - override /optimizer: adamw
  - override /scheduler: cosine

shipped_checkpoint: seeds

data:
  batch_size: 256
  examples: {_target_: recolab.tracking.data.examples.useful_seeds}
optimizer: {lr: 5.0e-3, weight_decay: 0.2}
trainer:
  max_epochs: 40

importer: {_target_: recolab.tracking.models.filters.BestFirstFilter.from_onnx}
