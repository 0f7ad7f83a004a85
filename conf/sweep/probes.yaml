# @package _global_
# Pretrained against random encoders, over seeds: recolab train +sweep=probes
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(5)
