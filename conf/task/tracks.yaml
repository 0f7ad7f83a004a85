_target_: recolab.tracking.training.tracks.BestFirstTrackTask
_partial_: true
cleaning_loss: 0.0005 # the share of the validation events' particles that cleaning may cost
