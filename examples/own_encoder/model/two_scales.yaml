_target_: two_scales.TwoScales
fine: 32
coarse: 64
inputs:
  kind: centred
  voxel: 1.0
  log_charge: true
