"""Track finding in a TPC: which hits are noise, which track each is on, and where tracks start.

The package is laid out like the other fields. `source` gives events with each hit's true track,
`models` holds the finder and its baselines, and `data` the finder's input and result. `predict`,
`export` and `simulate` are what those commands call. The readers and the simulation are in
`recolab.tpc`.

Two terms recur. A cell is the detector's unit of length, `Detector.cell` mm. A peak is a run of
hits on one pad that lie close together in z; the networks treat each peak as one hit.
"""
