_target_: recolab.tpc.networks.encoder.Encoder
engine: builtin # or minkowski
widths: [32, 48, 64, 64, 64]
hidden: 256
width: 64
inputs:
  kind: local
  voxel: 1.0 # in the detector's cells
