# @package _global_
# Learns the affinity of the default jets. Cluster with it by experiment=jets model.weights=FOLDER.
defaults:
  - /task: jets_affinity
  - /dashboard: jets_affinity
  - override /data: jets_bosons
  - override /model: jets_affinity
  - override /optimizer: adamw
  - override /sampler: shuffled

field: jets_affinity
objective: val/loss

optimizer: {lr: 1.0e-2, weight_decay: 0.05}
trainer:
  max_epochs: 32
  limit_train_batches: 90 # at most in an epoch, so that the learning rate falls in finer steps

evaluator:
  peaks: {_target_: recolab.jets.training.task.test, _partial_: true}
