classification:
  _target_: recolab.tpc.evaluators.classification.classification
  _partial_: true
