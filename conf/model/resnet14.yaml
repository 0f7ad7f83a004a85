_target_: recolab.tpc.networks.resnet.ResNet
engine: builtin # or minkowski
stem_width: 64
widths: [64, 128, 256, 512]
depths: [1, 1, 1, 1]
dropout: 0.8
inputs:
  kind: centred
  voxel: 1.0 # in the detector's cells: for GADGET II, pads
  log_charge: false
