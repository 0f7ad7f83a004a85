# @package _global_
# ResNet14, proton against alpha, with the input settings that measure best.
defaults:
  - /evaluator: [tpc_overview, tpc_classification, tpc_probes]
  - /task: tpc_classifier
  - override /data: gadget2
  - override /model: resnet14

field: tpc

trainer:
  max_epochs: 4

predictor: {_target_: recolab.tpc.predict.predict, _partial_: true}
exporter: {_target_: recolab.tpc.export.export, _partial_: true}
simulator: {_target_: recolab.tpc.samples.write_sample, _partial_: true}
