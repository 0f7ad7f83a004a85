# @package _global_
# recolab evaluate +sweep=jets_variable_r
# The same search for Variable-R, which then has only anti-kT to beat.
defaults:
  - jets_base
  - _self_
  - override /model: variable_r

rivals:
  definitions:
    variable_r: null

hydra:
  sweeper:
    n_trials: 60
    params:
      model.rho: interval(12.0, 35.0)
      model.min_radius: interval(0.35, 0.65)
      model.max_radius: interval(0.7, 1.5)
