tracks:
  _target_: recolab.tracking.evaluation.tracks.TrackEvaluator
  recipe: null # the network in the row "ACTS's recipe", such as ACTS's duplicateClassifier.onnx
  max_shared_hits: 3 # of the greedy solver
