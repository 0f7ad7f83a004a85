"""The field's data as `LightningDataModule`s."""

from recolab.runs.training.data import data_module
from recolab.tpc import source as module
from recolab.tpc.track_finding import source as hits
from recolab.tpc.training import corpus

TpcData = data_module(module.TpcData)
CorpusData = data_module(corpus.CorpusData)
TrackData = data_module(hits.TrackData)
