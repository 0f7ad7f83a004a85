_target_: recolab.tracking.models.filters.BestFirstFilter
hidden: [64, 64, 64] # the ranker's layer widths
reach: [0.02, 0.02, 0.9, 0.08] # in phi, eta, z0 (mm) and log pT, within which one seed is kept
min_score: 0.1 # seeds that score less are dropped; ACTS's minSeedScore
min_pt: null # GeV, the CKF's pT cut; null reads it off the track files, or else keeps slow seeds
