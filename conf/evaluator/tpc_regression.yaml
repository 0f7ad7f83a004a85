regression:
  _target_: recolab.tpc.evaluation.regression.Regression
  _convert_: all
  label_budgets: [30, 100, 300] # numbers of labels to probe with
  repeats: 10 # draws of each such number
  max_events: 5000 # that are probed, at most
  seed: ${seed}
