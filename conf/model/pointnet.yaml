_target_: recolab.tpc.models.pointnet.PointNet
widths: [64, 128, 512] # of the shared layers
confidence: 0.75 # a classifier says unknown where no class has this probability
inputs:
  kind: centred # of preprocessing: centred, local or paper
  voxel: 0.1 # so fine that hits stay apart
  log_charge: true # true compresses the charge
