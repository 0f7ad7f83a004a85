"""Events from files or from Pythia, and their preparation for clustering."""

from recolab.sources.extras import require_extra

require_extra("jets", "fastjet", "pyhepmc", "pythia8mc", "uproot")
