_target_: recolab.tracking.seeds.filters.BestFirstFilter
hidden: [64, 64, 64]
reach: [0.03, 0.01, 1.5, 0.08] # in phi, eta, z0 (mm) and log pT, within which one seed is kept
min_score: 0.1
