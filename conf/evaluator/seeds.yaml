seeds:
  _target_: recolab.tracking.evaluation.seeds.SeedEvaluator
  recipe: null # the network in the row "ACTS's recipe", such as ACTS's seedDuplicateClassifier.onnx
  pt_cut: 0.9 # GeV, of the baseline that only cuts on pT
