# @package _global_
# ResNet14, proton against alpha, with the input settings that measure best.
defaults:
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
