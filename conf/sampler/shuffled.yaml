# Every example once an epoch.
_target_: recolab.runs.training.sampling.EpochSampler
_partial_: true
seed: ${seed}
balanced: false # true draws every class equally often
shortest_epoch: 0 # the fewest examples that an epoch draws; a smaller set is drawn more than once
