# Draws with replacement, so that every class is equally likely.
_target_: recolab.runs.training.sampling.EpochSampler
_partial_: true
seed: ${seed}
balanced: true # false shuffles instead
shortest_epoch: 0 # the fewest examples that an epoch draws; a smaller set is drawn more than once
