"""From files or the simulation to labelled events and batches."""
