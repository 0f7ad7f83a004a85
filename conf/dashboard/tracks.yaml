_target_: recolab.runs.reporting.dashboard.Dashboard
_convert_: all
title: Track rankers
scores:
  - tracks/model/found
  - tracks/model/best
  - tracks/model/duplicates
  - tracks/model/fakes
  - tracks/greedy/best
  - tracks/hand_rule/best
curves: [train/loss, val/loss]
figures: [tracks_rates, tracks_scores]
tables: [tracks, tracks_differences, tracks_time]
