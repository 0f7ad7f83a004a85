_target_: recolab.runs.reporting.dashboard.Dashboard
_convert_: all
title: Spectral jets
scores:
  - peaks/objective
  - peaks/scaled_objective
  - peaks/light_higgs/lead
  - peaks/heavy_higgs/lead
  - peaks/top/lead
  - safety/10_particles_of_0.1_GeV/spectral
  - safety/5_splits_of_0.01_rad/spectral
  - fakes/spectral/fakes
  - response/50_collisions_area/spectral/shift
curves: []
figures: [bosons, inclusive, radius, pileup_response, thresholds, purity, scan, safety, event_light_higgs]
tables: [window, scaled_window, fakes, shifts, safety, pileup]
