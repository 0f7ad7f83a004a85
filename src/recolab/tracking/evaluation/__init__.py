"""The evaluators, which set a model beside its baselines, on files and inside ACTS."""
