_target_: recolab.tracking.tracks.training.ActsTrackTask
_partial_: true
margin: 0.05 # by which the good track's score should exceed each rival's
