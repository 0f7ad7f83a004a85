"""The seed filters and the track solvers, and what the two kinds share."""
