# The form of H. Day-Hall's talk of January 2020. It is not infrared or collinear safe.
defaults:
  - spectral
  - _self_

laplacian: ratio_cut
embedding: lowest
width: 0.3
eigenvectors: 24
pt_power: 0.0
cutoff: 0.1
soft_gain: 0.0
