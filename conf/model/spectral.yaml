# The best trial of `recolab evaluate +sweep=jets`. docs/jets.md explains each setting.
_target_: recolab.jets.SpectralDefinition
affinity: gaussian # or exponential, inverse_square
width: 0.45
neighbours: null
laplacian: momentum_flow # or normalised_cut, ratio_cut
embedding: diffusion # or lowest, plane
steps: 2.0
eigenvectors: 8 # for the embedding `lowest`
pt_power: -1.0
cutoff: 0.46
soft_gain: 4.0
soft_pt: 15.0 # GeV
