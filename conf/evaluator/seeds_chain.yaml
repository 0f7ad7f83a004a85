# Track finding inside ACTS with the filter and without. Needs the acts extra.
seeds_chain:
  _target_: recolab.tracking.seeds.in_chain.ChainEvaluator
  simulation:
    events: 10
    pileup: 200
    seed: 5000 # not the training events'
    resolution: coarse
    track_finding: odd
