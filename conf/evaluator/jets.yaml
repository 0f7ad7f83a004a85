overview:
  <<: &beside_rivals {_convert_: all, rivals: "${rivals}"}
  _target_: recolab.jets.evaluation.overview.Overview

peaks:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.peaks.Peaks
  goals: {} # by sample, the lead (a fraction) that peaks/objective counts as zero
  mean_goal: 0.0 # the same for the mean lead over all samples

thresholds:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.thresholds.Thresholds
  factors: [0.3333, 0.6667, 1.0, 1.3333, 2.0] # times each sample's cuts on jet pT

inclusive:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.inclusive.Inclusive
  reference_radius: 0.6 # of the anti-kT jets by whose spectrum the others are divided

radius:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.inclusive.Radius
  events: 50 # the first so many of each sample

fakes:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.fakes.Fakes
  events: 200 # of pure pile-up; at most as many as the first sample has
  collisions: 50 # in each, on average
  seed: ${seed} # of the particles that are put in

response:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.response.Response
  events: 25 # the first so many of each sample
  collisions: [50, 140] # added in turn to simulated events

extremes:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.fakes.Extremes
  events: 100 # sprays of soft particles
  seed: ${seed} # of the made-up events

safety:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.safety.Safety
  events: 300 # the first so many of the first sample
  soft_pts: [1.0e-6, 1.0e-3, 0.01, 0.1, 0.3] # of the ten added particles, in GeV
  angles: [1.0e-6, 1.0e-3, 0.01, 0.03, 0.1] # of the five splits, in rad
  seed: ${seed} # of the changes

matching:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.matching.Matching

scan:
  _target_: recolab.jets.evaluation.peaks.Scan
  _convert_: all
  factors: [0.6, 0.8, 0.9, 1.0, 1.1, 1.2, 1.4] # times the model's cut-off
  events: 500 # the first so many of each sample

dijets:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.dijets.Dijets
  masses: [30, 40, 50, 65, 80, 100, 125, 160, 200] # GeV; where a bump is sought
  min_jet_pt: 15.0 # GeV; low, so that light pairs are seen too
  reference_radius: 0.6 # of the anti-kT jets whose spectrum counts as smooth

shapes:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.shapes.Shapes
  events: 500 # the first so many of each sample

pileup:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.pileup.Pileup
  events: 50 # the first so many of the first sample
  collisions: 50 # added to simulated events that have no pile-up
  radii: [0.3, 0.5, 0.6] # of anti-kT with area subtraction, besides rivals.drawn_radii
  variable_r: [17.0, 0.4, 0.6] # rho and the two radii of a narrower Variable-R beside them; [] for none

display:
  <<: *beside_rivals
  _target_: recolab.jets.evaluation.overview.Display
