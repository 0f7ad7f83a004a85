# Track finding inside ACTS with the filter and without, in the detector of data.simulation.
# Needs the acts extra.
seeds_chain:
  _target_: recolab.tracking.evaluation.in_chain.ChainEvaluator
  simulation:
    events: 10 # on each, the CKF runs twice
    seed: 5000 # not the training events'
    track_finding: odd # skips duplicate seeds; all follows every seed; loose gives fakes
    pileup: ${data.simulation.pileup}
    geometry: ${data.simulation.geometry}
    material_scale: ${data.simulation.material_scale}
    strip_radii: ${data.simulation.strip_radii}
    field: ${data.simulation.field}
    solenoid: ${data.simulation.solenoid}
    digitisation: ${data.simulation.digitisation}
    resolution: ${data.simulation.resolution}
    smearing_scale: ${data.simulation.smearing_scale}
    seeding: ${data.simulation.seeding}
    seed_finding: ${data.simulation.seed_finding}
    min_pt: ${data.simulation.min_pt}
    min_measurements: ${data.simulation.min_measurements}
