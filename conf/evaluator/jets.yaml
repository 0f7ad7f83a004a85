overview:
  <<: &beside_rivals {_convert_: all, rivals: "${rivals}"}
  _target_: recolab.jets.evaluation.overview.Overview

peaks:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.peaks.Peaks
  goals: {} # by sample, the lead (a fraction) that peaks/objective counts as zero

matching:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.matching.Matching

scan:
  _target_: recolab.jets.evaluation.peaks.Scan
  _convert_: all
  factors: [0.6, 0.8, 0.9, 1.0, 1.1, 1.2, 1.4] # times the model's cut-off
  events: 500 # the first so many of each sample

shapes:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.shapes.Shapes
  events: 500 # the first so many of each sample

safety:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.safety.Safety
  events: 300 # the first so many of the first sample
  soft_pts: [1.0e-6, 1.0e-3, 0.01, 0.1, 0.3] # of the ten added particles, in GeV
  angles: [1.0e-6, 1.0e-3, 0.01, 0.03, 0.1] # of the five splits, in rad
  seed: ${seed} # of the changes

pileup:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.pileup.Pileup
  events: 50 # the first so many of the first sample
  collisions: 50 # added to simulated events that have no pile-up

display:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.overview.Display
