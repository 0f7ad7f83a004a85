# The classifier that also learns to count the tracks of overlaid events, so that it transfers.
defaults:
  - tpc_classifier
  - _self_

overlay_share: 0.2
