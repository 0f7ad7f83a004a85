_target_: recolab.tpc.training.classifier.Classifier
_partial_: true
plane_weight: 1.0 # of the guess at range and energy in the loss
overlay_share: 0.0 # overlays of several tracks in each step, over its number of events
augmentation:
  _target_: recolab.tpc.data.augmentation.Augmentation
  shift: 0.0 # mm, at most, along each axis
  mirror: true # mirror and swap the axes
  gain: 1.15 # the largest factor on the charge, up or down
  hot_share: 0.15 # of events that get stray hits near saturation
  clipped_share: 0.15 # of events that saturate early, as a higher gain makes them
