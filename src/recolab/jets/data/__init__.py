"""Events from files or from Pythia, and their preparation for clustering."""
