_target_: recolab.tracking.tracks.solvers.BestFirstSolver
hidden: [16]
min_measurements: 7
max_shared_fraction: 0.34 # of a track's hits that better tracks may have taken
clean: true # remove the tracks that the cleaner takes for fakes
