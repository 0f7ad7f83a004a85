# @package _global_
# ACTS's ambiguity solver: its network, loss, clustering and greedy pass.
defaults:
  - /task: tracks_acts
  - /dashboard: tracks
  - override /data: tracks
  - override /model: tracks_acts
  - override /scheduler: constant
  - override /sampler: shuffled
  - override /evaluator: [tracks]

field: tracks
objective: tracks/model/best

data:
  examples: {_target_: recolab.tracking.training.examples.every_track, _partial_: true}
optimizer: {lr: 1.0e-3, weight_decay: 0.0}
trainer:
  max_epochs: 20

datamodule: {_target_: recolab.tracking.training.datamodule.TrackData, _partial_: true}
predictor: {_target_: recolab.tracking.predict.write_kept_rows, _partial_: true}
exporter: {_target_: recolab.tracking.export.export_ranker, _partial_: true}
simulator: {_target_: recolab.tracking.simulate.write_events, _partial_: true}
importer: {_target_: recolab.tracking.models.tracks.solvers.ActsSolver.from_onnx, _partial_: true}

idle:
  files: {settings: [data.simulation], with: [data.path], why: those events are read and not simulated}
  digitised: {settings: [data.simulation.resolution], with: [data.simulation.digitisation]}
  simulated: {settings: [data.reader, data.track_stems], without: [data.path]}
  export:
    settings: [data.path, data.simulation, data.reader, data.track_stems]
    in: export
    why: it reads no events
  selection:
    settings: [model.min_measurements, model.max_shared_hits]
    in: export
    why: an ONNX file holds only the ranker
