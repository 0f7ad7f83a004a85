# @package _global_
# recolab evaluate +sweep=jets_plane
# The same search for the merging without the eigenspace, which has no width and no steps.
defaults:
  - jets_base
  - _self_
  - override /model: plane

hydra:
  sweeper:
    params:
      model.cutoff: interval(0.45, 0.65)
      model.soft_gain: interval(2.5, 5.0)
      model.soft_pt: interval(12.0, 20.0)
