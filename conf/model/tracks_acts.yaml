_target_: recolab.tracking.tracks.solvers.ActsSolver
hidden: [10, 15, 10]
min_measurements: 7 # nMeasurementsMin
max_shared_hits: 3 # maximumSharedHits of the last, greedy pass
