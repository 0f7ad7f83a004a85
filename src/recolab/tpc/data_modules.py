"""The field's data as `LightningDataModule`s."""

from recolab.runs.training.data import data_module
from recolab.tpc.data import corpus, module
from recolab.tpc.hits import data as hits

TpcData = data_module(module.TpcData)
CorpusData = data_module(corpus.CorpusData)
TrackData = data_module(hits.TrackData)
