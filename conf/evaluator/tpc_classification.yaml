classification:
  _target_: recolab.tpc.evaluation.classification.classification
  _partial_: true
