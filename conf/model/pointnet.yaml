_target_: recolab.tpc.networks.pointnet.PointNet
widths: [64, 128, 512]
inputs:
  kind: centred
  voxel: 0.1 # so fine that hits stay apart
  log_charge: true
