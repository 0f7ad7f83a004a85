_target_: recolab.jets.training.task.Rebuilding
_partial_: true
_convert_: all
sharpness: [8, 32] # the power in a step's odds, at the start and at the end
steadiness: 0.06 # the cost, in bosons, of a cell that changes jet under soft emissions or splits
fidelity: 0.002 # the cost, in bosons, of 1 GeV of error in a cell's pT under pile-up
