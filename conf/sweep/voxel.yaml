# @package _global_
# recolab train +sweep=voxel
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.inputs.voxel: 0.25,0.5,1.0,2.0
      seed: range(3)
