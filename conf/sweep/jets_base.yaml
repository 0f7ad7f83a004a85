# @package _global_
# Optuna seeks one setting that is behind Variable-R and the best anti-kT radius on no process, and
# two points ahead of them on average.
defaults:
  - override /experiment: jets
  - override /hydra/sweeper: optuna

data:
  processes: [light_higgs, heavy_higgs, top]
  events: 4000
  seed: 1 # other events than those of a plain evaluation

rivals:
  radii: [0.5, 0.6, 0.7] # the three processes' best
  other_radii: []
  drawn_radii: []
  definitions:
    tuned_plane: null

evaluator:
  peaks:
    mean_goal: 0.02
  overview: null
  thresholds: null
  inclusive: null
  radius: null
  fakes: null
  response: null
  extremes: null
  matching: null
  scan: null
  dijets: null
  shapes: null
  safety: null
  pileup: null
  display: null

hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    n_trials: 20
    n_jobs: 1
    sampler:
      seed: 0
      n_startup_trials: 8
