# The default's growth by affinities alone, tuned apart. It shows what the spectrum brings.
defaults:
  - spectral
  - _self_

width: 3.14
second_step: 0.0
cutoff: 0.4
soft_radius: 0.34
soft_pt: 34.0
