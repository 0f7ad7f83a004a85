# Merging among the eigenvectors of the walk. `recolab evaluate +sweep=jets_diffusion` tunes it.
defaults:
  - spectral
  - _self_

embedding: diffusion
