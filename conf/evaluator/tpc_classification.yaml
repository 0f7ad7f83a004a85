classification:
  _target_: recolab.tpc.evaluation.classification.Classification
