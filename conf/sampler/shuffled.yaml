# Every example once an epoch.
_target_: recolab.runs.sampling.EpochSampler
_partial_: true
seed: ${seed}
balanced: false
