# @package _global_
# The published algorithm. It is slower, so the studies take fewer events.
defaults:
  - jets
  - override /model: spectral_paper

trained_by: null
exporter: null

data:
  events: 200

evaluator:
  scan:
    factors: [0.95, 0.98, 1.0, 1.02]
    events: 50
  safety:
    events: 50
    soft_pts: [0.1]
    angles: [0.01]
  radius:
    events: 20
  fakes:
    events: 20
  response: null # left out: its events of a thousand particles would take hours
  extremes: null # left out: its events of a thousand particles would take hours
  pileup: null # left out: its events of a thousand particles would take hours
