# The best trial of `recolab evaluate +sweep=jets`, to three digits. docs/jets.md has the formulas.
_target_: recolab.jets.SpectralDefinition
affinity: gaussian # how it falls with distance: gaussian, exponential or inverse_square
width: 0.391 # the scale of that fall, in rapidity and azimuth
neighbours: null # edges that a particle keeps; null keeps all, and is safe
laplacian: momentum_flow # which is safe; or normalised_cut, ratio_cut
embedding: diffusion # or lowest (not safe), or plane (no eigenspace)
steps: 2.47 # of the random walk, for the embedding `diffusion`
eigenvectors: 8 # kept after the first, for the embedding `lowest`
pt_power: -1.0 # the order of merging: -1 as in anti-kT, 0 as in Cambridge/Aachen, 1 as in kT
cutoff: 0.471 # the distance up to which a hard object merges
soft_gain: 4.18 # the squared cut-off of the softest objects is 1 + this times as large
soft_pt: 16.0 # GeV; half of soft_gain is left at this pT
