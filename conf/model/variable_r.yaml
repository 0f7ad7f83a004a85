# Anti-kT with a radius that shrinks as pT grows (arXiv:0903.0392), tuned with +sweep=jets_variable_r.
_target_: recolab.jets.VariableR
rho: 25.0 # GeV; the radius is rho / pT
min_radius: 0.5 # of the hardest jets
max_radius: 0.9 # of the softest
