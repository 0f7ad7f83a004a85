_target_: recolab.tpc.hits.task.TrackFinding
_partial_: true
