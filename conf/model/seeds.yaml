_target_: recolab.tracking.models.seeds.filters.BestFirstFilter
hidden: [64, 40] # the ranker's layer widths; the rounds take the last
rounds: 3 # in which seeds that share space points are compared; 0 scores each alone
sieve: null # seeds below this share of the wanted pT are dropped unseen; null is 0.6, or 0 without rounds
reach: null # in phi, eta, z0 (mm) and log pT, within which one seed is kept; null suits the rounds
min_score: 0.1 # seeds that score less are dropped; ACTS's minSeedScore
min_pt: null # GeV, the CKF's pT cut; null reads it off the track files, or else serves the slowest seeds
