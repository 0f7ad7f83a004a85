"""The jet algorithms, and running them on many events.

`spectral/`, `learnt/` and `baselines/` each hold one family. The modules beside them are shared:
`cells`, `diffuse`, `kernel` and `history` are parts of the algorithms, and `clustering`, `ghosts`,
`areas`, `sample` and `sequence` run any algorithm.
"""
