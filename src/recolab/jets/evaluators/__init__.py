"""The sections of a jet report. Each takes the model and the data, and returns `Results`."""
