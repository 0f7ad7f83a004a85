_target_: recolab.tracking.seeds.training.ActsSeedTask
_partial_: true
duplicate_margin: 0.2
fake_margin: 0.4
efficiency: 0.995 # the share of the validation events' particles that the cut lets survive
