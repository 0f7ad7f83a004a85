# @package _global_
# ResNet14, proton against alpha, with the settings that classify and transfer best.
defaults:
  - /task: tpc_classifier_overlays
  - /dashboard: tpc
  - override /data: gadget2
  - override /model: resnet14_multiscale
  - override /evaluator: [tpc_overview, tpc_classification, tpc_probes, tpc_search]

field: tpc
objective: val/loss

datamodule: {_target_: recolab.tpc.training.datamodule.TpcData, _partial_: true}
data:
  validation_share: 0.1 # of the events, which choose the best epoch
  test_share: 0.2 # of each class, kept out of training for the report
  batch_size: 128 # events in a training step
  sampler: ${sampler}
  seed: ${seed}
sampler:
  shortest_epoch: 6000
optimizer:
  lr: 5.0e-3
trainer:
  max_epochs: 5

predictor: {_target_: recolab.tpc.predict.predict, _partial_: true}
exporter: {_target_: recolab.tpc.export.export, _partial_: true}
adapter: {_target_: recolab.tpc.training.adapting.adapt, _partial_: true}
simulator: {_target_: recolab.tpc.simulate.write_sample, _partial_: true}

idle:
  views: {settings: [data.views], why: only tpc_encoder and tpc_finetune train with it}
