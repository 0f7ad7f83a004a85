_target_: recolab.runs.reporting.dashboard.Dashboard
_convert_: all
title: Seed filters
scores:
  - seeds/model/kept
  - seeds/model/surviving
  - seeds/model/kept_at_99.4
  - seeds/pt_cut/kept_at_99.4
curves: [train/loss, val/loss, val/kept]
figures: [seeds_curve, seeds_rates, seeds_scores]
tables: [seeds, seeds_working_points, seeds_time]
