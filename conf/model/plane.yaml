# No eigenspace: the same merging with rapidity-azimuth distances, tuned by the same sweep.
defaults:
  - spectral
  - _self_

embedding: plane
cutoff: 0.58
soft_gain: 2.0
soft_pt: 15.0
