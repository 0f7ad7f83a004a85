_target_: recolab.tracking.models.tracks.solvers.ActsSolver
hidden: [10, 15, 10] # the ranker's layer widths
min_measurements: 7 # shorter tracks are dropped; ACTS's nMeasurementsMin
max_shared_hits: 3 # maximumSharedHits of the last, greedy pass
