_target_: recolab.tracking.training.seeds.ActsSeedTask
_partial_: true
duplicate_margin: 0.2 # by which the good seed's score should exceed a duplicate's
fake_margin: 0.4 # and a fake's
efficiency: 0.995 # the share of the validation events' particles that the cut lets survive
confidence: null # such as 0.9, with which new events are to meet that share
