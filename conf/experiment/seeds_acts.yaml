# @package _global_
# ACTS's seed filter: its network, loss, DBSCAN and cut.
defaults:
  - /task: seeds_acts
  - /dashboard: seeds
  - override /data: seeds
  - override /model: seeds_acts
  - override /scheduler: constant
  - override /sampler: shuffled
  - override /evaluator: [seeds]

field: seeds
objective: seeds/model/kept

data:
  examples:
    _target_: recolab.tracking.training.examples.matched_seeds
    _partial_: true
    min_pt: ${model.min_pt}
optimizer: {lr: 1.0e-3, weight_decay: 0.0}
trainer:
  max_epochs: 30

datamodule: {_target_: recolab.tracking.training.datamodule.SeedData, _partial_: true}
predictor: {_target_: recolab.tracking.predict.write_kept_rows, _partial_: true}
exporter: {_target_: recolab.tracking.export.export_ranker, _partial_: true}
simulator: {_target_: recolab.tracking.simulate.write_events, _partial_: true}
importer: {_target_: recolab.tracking.models.seeds.filters.ActsFilter.from_onnx, _partial_: true}

idle:
  files: {settings: [data.simulation], with: [data.path], why: those events are read and not simulated}
  digitised: {settings: [data.simulation.resolution], with: [data.simulation.digitisation]}
  simulated: {settings: [data.reader, data.track_stems], without: [data.path]}
  export:
    settings: [data.path, data.simulation, data.reader, data.track_stems]
    in: export
    why: it reads no events
  selection:
    settings: [model.reach, model.epsilon, model.min_score]
    in: export
    why: an ONNX file holds only the ranker
