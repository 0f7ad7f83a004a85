_target_: recolab.runs.reporting.dashboard.Dashboard
_convert_: all
title: TPC track finders
scores:
  - tracks/network/ari
  - tracks/network/efficiency
  - tracks/network/purity
  - tracks/network/counted
  - tracks/dbscan/ari
curves: [train/loss, val/loss, val/links, val/noise]
figures: [tracks_worst]
tables: [track_scores]
