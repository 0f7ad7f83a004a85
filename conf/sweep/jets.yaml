# @package _global_
# recolab evaluate +sweep=jets
# The default has one setting to tune; `recolab train experiment=jets_affinity` learns the rest.
defaults:
  - jets_base
  - _self_

hydra:
  sweeper:
    params:
      model.cutoff: interval(0.38, 0.58)
