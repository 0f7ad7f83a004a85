_target_: recolab.jets.training.network.Affinity
hidden: [32, 32] # units in each layer that judges an edge
without: [] # features that it may not see, to measure what they bring
