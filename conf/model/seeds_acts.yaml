_target_: recolab.tracking.models.seeds.filters.ActsFilter
hidden: [80, 80, 100, 80, 80] # the ranker's layer widths
epsilon: 0.03 # epsilonDBScan
min_score: 0.1 # seeds that score less are dropped; ACTS's minSeedScore
min_pt: null # GeV, the CKF's pT cut; null reads it off the track files, or else keeps slow seeds
