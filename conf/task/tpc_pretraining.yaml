_target_: recolab.tpc.training.pretraining.Pretraining
_partial_: true
contrast_weight: 0.1
contrast_share: 0.15 # of a batch's events get a second view
temperature: 0.2
amount_weight: 1.0
anchor_weight: 1.0
continuing_rate: 0.05 # of optimizer.lr, when starting from trained weights
