_target_: recolab.tpc.track_finding.training.task.TrackFinding
_partial_: true
continuing_rate: 0.1 # of optimizer.lr, when starting from trained weights
