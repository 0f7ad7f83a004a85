# Each cost is in bosons that reach their mass window.
_target_: recolab.jets.training.task.AffinityModule
_partial_: true
_convert_: all
sharpness: [6, 28] # the power in a step's odds, at the start and at the end
steadiness: 0.22 # the cost of a cell that changes jet under soft emissions or splits
fidelity: 0.002 # the cost, for each jet, of a mean shift of 1 GeV under pile-up; it grows as the square
jet_cost: 0.073 # the cost of a jet above the cut, so that it does not pay to inflate soft jets
soft_cost: 0.3 # how strongly soft jets are held to plain cones where no boson guides them
