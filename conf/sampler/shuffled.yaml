# Every example once an epoch.
_target_: recolab.runs.training.sampling.EpochSampler
_partial_: true
seed: ${seed}
balanced: false # true draws every class equally often
