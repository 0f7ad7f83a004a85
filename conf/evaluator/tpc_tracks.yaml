tracks:
  _target_: recolab.tpc.track_finding.evaluation.comparison.TrackComparison
  max_events: 2000 # scored, of those that the finder was not trained on
  triplclust: false # true scores TriplClust too; it needs the extra of that name
