_target_: recolab.tpc.models.resnet.ResNet
engine: builtin # or minkowski
stem_width: 64 # channels of the first convolution
widths: [64, 96, 128, 128] # channels of each stage
depths: [1, 1, 1, 1] # blocks in each stage
dropout: 0.2 # before the last convolution
confidence: 0.75 # a classifier says unknown where no class has this probability
inputs:
  kind: centred # of preprocessing: centred, local or paper
  voxel: 1.0 # in the detector's cells: for GADGET II, pads
  log_charge: false # true compresses the charge
  anchor: central # the hit that positions count from; or strongest, which a stray hit can be
