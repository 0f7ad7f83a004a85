# Track finding inside ACTS with the filter and without. Needs the acts extra.
seeds_chain:
  _target_: recolab.tracking.evaluation.in_chain.ChainEvaluator
  simulation:
    events: 10 # on each, the CKF runs twice
    pileup: 200 # further collisions in each event
    seed: 5000 # not the training events'
    resolution: coarse # or odd, the OpenDataDetector's
    track_finding: odd # skips duplicate seeds; all follows every seed; loose gives fakes
    field: 2.0 # T, uniform and along the beam
    min_pt: 1.0 # GeV, the CKF's cut; seeding starts there, or at 0.5 if that is lower
    min_measurements: 7 # the hits that the CKF asks of a track
    geometry: null # a file from ACTS's TrackingGeometryJsonConverter; null is its GenericDetector
    strip_radii: [200, 700] # mm, where short and long strips begin; the pixels within make the seeds
