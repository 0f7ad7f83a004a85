defaults:
  - tracks_base

_target_: recolab.tracking.source.SeedSource
