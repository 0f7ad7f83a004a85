# No eigenspace: the same merging with rapidity-azimuth distances, tuned apart.
defaults:
  - spectral
  - _self_

embedding: plane
cutoff: 0.567
soft_gain: 3.68
soft_pt: 16.8
