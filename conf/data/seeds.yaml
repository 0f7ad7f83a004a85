defaults:
  - tracks_base

_target_: recolab.tracking.data.module.SeedData
