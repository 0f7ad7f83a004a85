overview:
  <<: &beside_rivals {_partial_: true, _convert_: all, rivals: "${rivals}"}
  _target_: recolab.jets.evaluators.overview.overview

peaks:
  <<: *beside_rivals
  _target_: recolab.jets.evaluators.peaks.peaks
  goals: {} # by sample, the lead (a fraction) that peaks/objective counts as zero

matching:
  <<: *beside_rivals
  _target_: recolab.jets.evaluators.matching.matching

scan:
  _target_: recolab.jets.evaluators.scan.scan
  _partial_: true
  _convert_: all
  factors: [0.6, 0.8, 0.9, 1.0, 1.1, 1.2, 1.4] # times the model's cut-off
  events: 500

shapes:
  <<: *beside_rivals
  _target_: recolab.jets.evaluators.shapes.shapes
  events: 500

safety:
  <<: *beside_rivals
  _target_: recolab.jets.evaluators.safety.safety
  events: 300
  soft_pts: [1.0e-6, 1.0e-3, 0.01, 0.1, 0.3] # GeV
  angles: [1.0e-6, 1.0e-3, 0.01, 0.03, 0.1] # rad
  seed: ${seed}

pileup:
  <<: *beside_rivals
  _target_: recolab.jets.evaluators.pileup.pileup
  events: 50
  collisions: 50 # added to simulated events that have no pile-up

display:
  <<: *beside_rivals
  _target_: recolab.jets.evaluators.display.display
