_target_: recolab.tpc.training.classifier.Classifier
_partial_: true
plane_weight: 1.0
augmentation:
  _target_: recolab.tpc.data.augmentation.Augmentation
  shift: 0.0
  mirror: true
