_target_: recolab.tpc.models.multiscale.MultiScaleResNet
engine: builtin # or minkowski
stem_width: 16 # channels of the first convolution
widths: [32, 48, 48, 64] # channels of each stage; the last is the embedding's width
depths: [1, 1, 1, 1] # blocks in each stage
dropout: 0.0 # before the last convolution
confidence: 0.75 # a classifier says unknown where no class has this probability
inputs:
  kind: local # of preprocessing: centred, local or paper
  voxel: 0.25 # in the detector's cells: for GADGET II, pads
  anchor: central # the hit that positions count from; or strongest, which a stray hit can be
  pad_plane: false # true also tells the network where on the pad plane a hit lies
