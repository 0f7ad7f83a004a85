_target_: recolab.tpc.training.pretraining.Pretraining
_partial_: true
contrast_weight: 0.1 # of the term by which two views must find one another
contrast_share: 0.15 # of a batch's events get a second view
temperature: 0.2 # of that term
amount_weight: 1.0 # of the guess at energies and lengths
track_weight: 1.0 # of the guesses at the true tracks of the hits, in simulations with per_hit
anchor_weight: 1.0 # of the pull towards the starting embedding, on real events
continuing_rate: 0.05 # of optimizer.lr, when starting from trained weights
