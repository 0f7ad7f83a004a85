# The paper's two probe tasks are simulated afresh, with other seeds than any training data.
defaults:
  - /data@probe_gadget2.task: gadget2
  - /data@probe_attpc.task: attpc
  - /model@probe.pointnet: pointnet
  - _self_

# The probe of your own labelled files. The two simulated ones take their settings from it,
# unless it is switched off.
probe:
  _target_: recolab.tpc.evaluation.probe.Probe
  _convert_: all
  standardise: true # false leaves the encoder's and its twin's features unscaled
  random_seeds: 3 # untrained networks of each kind
  label_budgets: [30, 100, 300] # numbers of labels to probe with
  repeats: 10 # draws of each such number
  max_events: 5000 # that are probed, at most
  seed: ${seed}
  pointnet:
    _partial_: true

probe_gadget2:
  <<: &like_probe
    _target_: recolab.tpc.evaluation.probe.Probe
    _convert_: all
    standardise: ${oc.select:evaluator.probe.standardise,true}
    random_seeds: ${oc.select:evaluator.probe.random_seeds,3}
    label_budgets: ${oc.select:evaluator.probe.label_budgets,[30,100,300]}
    repeats: ${oc.select:evaluator.probe.repeats,10}
    max_events: ${oc.select:evaluator.probe.max_events,5000}
    seed: ${oc.select:evaluator.probe.seed,${seed}}
    pointnet: ${oc.select:evaluator.probe.pointnet,null}
  task:
    simulation_labels: process
    simulation:
      events: 1500
      seed: 1001
      source:
        branches:
          - {label: 800 keV proton, share: 1, particles: [[proton, 0.8]]}
          - {label: 1600 keV proton, share: 1, particles: [[proton, 1.6]]}
          - {label: 2 MeV alpha, share: 1, particles: [[alpha, 2.0]]}

probe_attpc:
  <<: *like_probe
  task:
    simulation:
      events: 1000
      seed: 1002

saved_probe:
  _target_: recolab.tpc.evaluation.saved_probe.SavedProbe
  max_events: 20000 # that the saved probe is fitted to, at most
  seed: ${seed}
