# Draws with replacement, so that every class is equally likely.
_target_: recolab.runs.training.sampling.EpochSampler
_partial_: true
seed: ${seed}
balanced: true # false shuffles instead
