# Jets from affinities that a network has learnt. It uses no eigenvector.
_target_: recolab.jets.LearntDefinition
weights: jets_affinity # the shipped network, or the folder of a `train experiment=jets_affinity`
scale: 1.0 # a factor on the size of every jet
