_target_: recolab.jets.models.learnt.network.Affinity
hidden: [48, 48] # units in each layer that judges an edge
without: [] # features that it may not see, to measure what they bring
