overview:
  _target_: recolab.tpc.evaluation.overview.overview
  _partial_: true
