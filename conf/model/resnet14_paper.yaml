_target_: recolab.tpc.networks.resnet.ResNet
engine: builtin # or minkowski
stem_width: 64
widths: [64, 128, 256, 512]
depths: [1, 1, 1, 1]
dropout: 0.8
inputs:
  kind: paper
  voxel: 0.05 # mm
  always_from_lowest_z: null # false shifts z only in training, as the paper's code does; null is false for a bare state dict, else true
