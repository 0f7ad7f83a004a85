# @package _global_
# recolab evaluate +sweep=jets_plane
# The same search for the growth by affinities alone.
defaults:
  - jets_base
  - _self_
  - override /model: plane

hydra:
  sweeper:
    params:
      model.cutoff: interval(0.35, 0.6)
      model.soft_radius: interval(0.25, 0.7)
      model.soft_pt: interval(24.0, 42.0)
