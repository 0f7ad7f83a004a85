# JHEP 02 (2022) 165. The paper's symbols are in the comments.
_target_: recolab.jets.PublishedDefinition
distance_power: 2.0 # alpha
affinity_scale: 0.15 # sigma
neighbours: 5 # k
max_eigenvalue: 0.4
min_eigenvalue: 0.001
stretch: 1.4 # beta
cutoff: 1.26 # R
singular_kt: 0.0001 # kappa, GeV
