_target_: recolab.tpc.hits.task.TrackFinding
_partial_: true
continuing_rate: 0.1 # of optimizer.lr, when starting from trained weights
