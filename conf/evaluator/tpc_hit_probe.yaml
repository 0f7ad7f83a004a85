hit_probe:
  _target_: recolab.tpc.track_finding.evaluation.probe.HitProbe
  label_budgets: [1, 3, 10, 30] # numbers of labelled events to probe with
  repeats: 5 # draws of each such number
  max_events: 200 # that are probed, at most
  seed: ${seed}
