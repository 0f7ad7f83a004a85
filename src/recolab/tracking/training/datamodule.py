"""The field's data as `LightningDataModule`s."""

from recolab.runs.training.data import data_module
from recolab.tracking import source as module

SeedData = data_module(module.SeedData)
TrackData = data_module(module.TrackData)
