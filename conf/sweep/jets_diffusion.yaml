# @package _global_
# recolab evaluate +sweep=jets_diffusion
defaults:
  - jets_base
  - _self_
  - override /model: spectral_diffusion

hydra:
  sweeper:
    params:
      model.width: interval(0.35, 0.55)
      model.steps: interval(1.5, 2.5)
      model.cutoff: interval(0.40, 0.52)
      model.soft_gain: interval(2.5, 5.0)
      model.soft_pt: interval(12.0, 17.0)
