# @package _global_
# ResNet14, proton against alpha, with the input settings that measure best.
defaults:
  - /evaluator: [tpc_overview, tpc_classification, tpc_probes]
  - override /data: gadget2
  - override /model: resnet14

field: tpc

task:
  _target_: recolab.tpc.classifier.Classifier
  _partial_: true
  augmentation:
    _target_: recolab.tpc.augmentation.Augmentation
    shift: 0.0
    mirror: true

trainer:
  max_epochs: 4

predictor: {_target_: recolab.tpc.predict.predict, _partial_: true}
exporter: {_target_: recolab.tpc.export.export, _partial_: true}
simulator: {_target_: recolab.tpc.samples.write_sample, _partial_: true}
