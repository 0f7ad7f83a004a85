# The form of H. Day-Hall's talk of January 2020. It is not infrared or collinear safe.
_target_: recolab.jets.TalkDefinition
affinity: gaussian # how it falls with distance: gaussian, exponential, inverse_square or compact
width: 0.3 # the scale of that fall, in rapidity and azimuth
neighbours: null # edges that a particle keeps; null keeps all
laplacian: ratio_cut # or normalised_cut, momentum_flow
eigenvectors: 24 # kept after the first
pt_power: 0.0 # the order of merging: -1 as in anti-kT, 0 as in Cambridge/Aachen, 1 as in kT
cutoff: 0.1 # the distance in the embedding up to which objects merge
