"""Track finding in a TPC: which hits are noise, which track each is on, and where tracks start.

The rooms are those of every field. `source` gives events with each hit's true track, `models`
holds the finder and its baselines, and `data` the finder's input and result. `predict`, `export`
and `simulate` are what those commands call. The readers and the simulation are `recolab.tpc`'s.
"""
