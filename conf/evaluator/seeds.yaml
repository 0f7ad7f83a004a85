seeds:
  _target_: recolab.tracking.seeds.evaluation.SeedEvaluator
  recipe: null # the network in the row "ACTS's recipe", such as ACTS's seedDuplicateClassifier.onnx
  pt_cut: 0.9 # GeV
