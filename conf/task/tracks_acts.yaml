_target_: recolab.tracking.training.tracks.ActsTrackTask
_partial_: true
margin: 0.05 # by which the good track's score should exceed that of each other track of its particle
