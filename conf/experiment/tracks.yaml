# @package _global_
# Our ambiguity solver: rank among competitors, accept best first, remove fakes.
defaults:
  - tracks_acts
  - override /task: tracks
  - override /model: tracks
  - override /optimizer: adamw
  - override /scheduler: cosine

shipped_checkpoint: tracks

data:
  batch_size: 256
  examples:
    _target_: recolab.tracking.training.examples.distinct_tracks
    min_measurements: ${model.min_measurements}
optimizer: {lr: 1.0e-2, weight_decay: 0.1}
trainer:
  max_epochs: 30

exporter: {_target_: recolab.tracking.export.export_all_stages}
importer: {_target_: recolab.tracking.models.tracks.solvers.BestFirstSolver.from_onnx}

idle:
  selection: null # solver.onnx holds the whole selection
