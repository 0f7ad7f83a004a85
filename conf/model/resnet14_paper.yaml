_target_: recolab.tpc.models.resnet.ResNet
engine: builtin # or minkowski
stem_width: 64 # channels of the first convolution
widths: [64, 128, 256, 512] # channels of each stage
depths: [1, 1, 1, 1] # blocks in each stage
dropout: 0.8 # before the last convolution
confidence: 0.75 # a classifier says unknown where no class has this probability
inputs:
  kind: paper # of preprocessing: centred, local or paper
  voxel: 0.05 # mm
  always_from_lowest_z: null # false shifts z only in training, as the paper's code does; null is false for a bare state dict, else true
