overview:
  _target_: recolab.tpc.evaluators.overview.overview
  _partial_: true
