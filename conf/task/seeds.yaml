_target_: recolab.tracking.training.seeds.UsefulSeedTask
_partial_: true
efficiency: 0.992 # the share of particles that the cut lets survive
confidence: 0.95 # with which new events meet it; null meets it on the validation events alone
