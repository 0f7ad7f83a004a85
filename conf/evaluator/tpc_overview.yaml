overview:
  _target_: recolab.tpc.evaluation.overview.Overview
