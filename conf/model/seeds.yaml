_target_: recolab.tracking.seeds.filters.BestFirstFilter
hidden: [64, 64, 64]
reach: [0.02, 0.02, 0.9, 0.08] # in phi, eta, z0 (mm) and log pT, within which one seed is kept
min_score: 0.1
