_target_: recolab.tracking.models.tracks.solvers.BestFirstSolver
hidden: [16] # the ranker's layer widths
min_measurements: 7 # shorter tracks are dropped; ACTS's nMeasurementsMin
max_shared_fraction: 0.34 # of a track's hits that better tracks may have taken
clean: true # remove the tracks that the cleaner takes for fakes
