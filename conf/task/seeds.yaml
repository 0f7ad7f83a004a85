_target_: recolab.tracking.training.seeds.UsefulSeedTask
_partial_: true
efficiency: 0.9955 # the share of the validation events' particles that the cut lets survive
