"""Each model beside its baselines, on files and inside ACTS."""
