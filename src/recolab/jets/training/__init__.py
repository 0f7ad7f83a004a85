"""Learning the default algorithm's affinity from simulated bosons."""
