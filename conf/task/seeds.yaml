_target_: recolab.tracking.seeds.training.UsefulSeedTask
_partial_: true
efficiency: 0.995 # the share of the validation events' particles that the cut lets survive
