# JHEP 02 (2022) 165. The paper's symbols are in brackets.
_target_: recolab.jets.PublishedDefinition
distance_power: 2.0 # [alpha] the affinity is exp(-distance^alpha / sigma)
affinity_scale: 0.15 # [sigma]
neighbours: 5 # [k] edges that each object keeps
max_eigenvalue: 0.4 # modes above it are not used
min_eigenvalue: 0.001 # a floor under the eigenvalues that stretch the embedding
stretch: 1.4 # [beta] each eigenvector is divided by its eigenvalue to this power
cutoff: 1.26 # [R] merging stops when the mean square root of all angles reaches it
singular_kt: 0.0001 # [kappa] GeV; under it a pair counts as soft or collinear
