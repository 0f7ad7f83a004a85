# docs/jets-method.md has the formulas.
_target_: recolab.jets.SpectralDefinition
embedding: learnt # or diffusion (with eigenvectors), lowest (the same, not safe), or plane (no graph)
weights: null # the folder of a `train experiment=jets_affinity`; null takes the shipped affinity
subtract: true # estimate the event's diffuse flow, and take pile-up out of the jets
cutoff: 0.471 # learnt jets grow in proportion to it; in the others, a hard object merges up to it

# The rest is for the embeddings other than learnt.
affinity: gaussian # how it falls with distance: gaussian, exponential, inverse_square or compact
width: 0.391 # the scale of that fall, in rapidity and azimuth
neighbours: null # edges that a particle keeps; null keeps all, and is safe
laplacian: momentum_flow # which is safe; or normalised_cut, ratio_cut
steps: 2.47 # of the random walk, for the embedding `diffusion`
eigenvectors: 8 # kept after the first, for the embedding `lowest`
pt_power: -1.0 # the order of merging: -1 as in anti-kT, 0 as in Cambridge/Aachen, 1 as in kT
soft_gain: 4.18 # the squared cut-off of the softest objects is 1 + this times as large
soft_pt: 16.0 # GeV; half of soft_gain is left at this pT
