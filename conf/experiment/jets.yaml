# @package _global_
# Spectral jets, infrared and collinear safe and tuned, beside FastJet's algorithms.
defaults:
  - /dashboard: jets
  - /model@rivals.definitions.variable_r: variable_r
  - /model@rivals.definitions.tuned_plane: plane
  - override /data: jets
  - override /model: spectral
  - override /evaluator: [jets]

field: jets
objective: peaks/objective
trained_by: jets_affinity # the experiment that learns the weights of model=learnt

rivals:
  _target_: recolab.jets.evaluation.baselines.Rivals
  radii: [0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0] # of anti-kT
  other_radii: [0.4, 0.8] # kT and Cambridge/Aachen
  drawn_radii: [0.4, 0.8] # anti-kT in the figures, shapes, safety and pile-up

predictor:
  _target_: recolab.jets.prediction.write_jets
  _partial_: true
  particles: false # also write each constituent's four-momentum and PDG id

exporter: {_target_: recolab.jets.export.export, _partial_: true} # for model=learnt
simulator: {_target_: recolab.jets.simulate.write_samples, _partial_: true}

idle:
  soft: {settings: [model.soft_pt], without: [model.soft_radius]}
  files:
    settings: [evaluator.response.collisions, evaluator.pileup.collisions]
    with: [data.path]
    why: those events bring their own pile-up
  pileup: {settings: [evaluator.pileup.collisions], with: [data.pileup]}
