# The standard algorithms, as FastJet itself runs them.
_target_: recolab.jets.Baseline
algorithm: anti-kT # or kT, or C/A
radius: 0.4 # in rapidity and azimuth
