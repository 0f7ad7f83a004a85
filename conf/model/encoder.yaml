_target_: recolab.tpc.models.encoder.Encoder
engine: builtin # or minkowski
widths: [32, 48, 64, 64, 64] # channels at each scale, from the finest
hidden: 256 # units that mix the scales
width: 64 # of the embedding
confidence: 0.75 # a classifier says unknown where no class has this probability
inputs:
  kind: local # of preprocessing: centred, local or paper
  voxel: 1.0 # in the detector's cells
  anchor: central # the hit that positions count from; or strongest, which a stray hit can be
