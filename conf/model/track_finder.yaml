_target_: recolab.tpc.track_finding.models.finder.TrackFinder
engine: builtin # or minkowski
widths: [32, 32, 32, 48, 48] # channels at each scale of the U-Net, from the finest
hidden: 64 # units that give each hit its answer
pair_hidden: 32 # units that judge a pair of hits
voxel: 0.75 # in the detector's cells
min_hits: 5 # a smaller track is called noise
