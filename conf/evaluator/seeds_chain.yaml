# Track finding inside ACTS with the filter and without. Needs the acts extra.
seeds_chain:
  _target_: recolab.tracking.evaluation.in_chain.ChainEvaluator
  simulation:
    events: 10 # on each, the CKF runs twice
    pileup: 200 # further collisions in each event
    seed: 5000 # not the training events'
    resolution: coarse # or odd, the OpenDataDetector's
    track_finding: odd # skips duplicate seeds; all follows every seed; loose gives fakes
