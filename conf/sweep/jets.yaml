# @package _global_
# recolab evaluate +sweep=jets
# It counts bosons alone, so evaluate the best settings afterwards: wider soft jets make more fakes.
defaults:
  - jets_base
  - _self_

hydra:
  sweeper:
    params:
      model.second_step: tag(log, interval(40, 300))
      model.cutoff: interval(0.08, 0.2)
      model.soft_radius: interval(0.4, 0.7)
      model.soft_pt: interval(24.0, 34.0)
