_target_: recolab.tpc.networks.resnet.ResNet
engine: builtin # or minkowski
stem_width: 64
widths: [64, 128, 256, 512]
depths: [1, 1, 1, 1]
dropout: 0.8
inputs:
  kind: paper
  voxel: 0.05 # mm
  always_from_lowest_z: false # true classifies better; the paper embeds without
