# @package _global_
# ACTS's track ranker by width and margin: recolab train +sweep=ranker data.path=csv
defaults:
  - override /experiment: tracks_acts

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.hidden: "[10,15,10],[32,48,32],[96,144,96]"
      task.margin: 0.02,0.05,0.2
      seed: range(3)
