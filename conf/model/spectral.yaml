# The best trial of `recolab evaluate +sweep=jets`, to three digits.
# docs/jets.md explains each setting.
_target_: recolab.jets.SpectralDefinition
affinity: gaussian # or exponential, inverse_square
width: 0.391
neighbours: null
laplacian: momentum_flow # or normalised_cut, ratio_cut
embedding: diffusion # or lowest, plane
steps: 2.47
eigenvectors: 8 # for the embedding `lowest`
pt_power: -1.0
cutoff: 0.471
soft_gain: 4.18
soft_pt: 16.0 # GeV
