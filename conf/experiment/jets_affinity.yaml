# @package _global_
# Learns the network of model=learnt. Use it with experiment=jets model=learnt model.weights=FOLDER.
defaults:
  - /task: jets_affinity
  - /dashboard: jets_affinity
  - override /data: jets_bosons
  - override /model: jets_affinity
  - override /optimizer: adamw
  - override /sampler: shuffled

field: jets_affinity
objective: val/loss
monitor: val/total # the bosons that are missed, and the task's costs
monitor_mode: min
shipped_checkpoint: jets_affinity

datamodule: {_target_: recolab.jets.training.datamodule.BosonData, _partial_: true}
optimizer: {lr: 1.5e-2, weight_decay: 0.01}
trainer:
  max_epochs: 45
  limit_train_batches: 90 # at most in an epoch, so that the learning rate falls in finer steps

evaluator:
  peaks: {_target_: recolab.jets.evaluation.affinity.AffinityPeaks}
exporter: {_target_: recolab.jets.export.export, _partial_: true}

idle:
  pileup: {settings: [data.pileup, task.fidelity], without: [data.pileup_share]}
