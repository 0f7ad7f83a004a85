# Jets that grow in the eigenspace of a graph Laplacian. docs/jets-method.md has the formulas.
_target_: recolab.jets.SpectralDefinition
width: 1.74 # the distance in rapidity and azimuth at which the affinity falls to 0
second_step: 120.0 # how much the lowest modes are raised; with 0 the eigenspace repeats the plane
cutoff: 0.124 # the distance in the eigenspace up to which the hardest jets take cells
soft_radius: 0.54 # what the softest jets add to that
soft_pt: 29.0 # GeV; half of soft_radius is left at this pT
