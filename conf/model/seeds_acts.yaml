_target_: recolab.tracking.seeds.filters.ActsFilter
hidden: [80, 80, 100, 80, 80]
epsilon: 0.03 # epsilonDBScan
min_score: 0.1 # minSeedScore
