"""What trains an event network: DataModules, LightningModules, and the fits that follow them.

`Classifier` learns classes from the labelled events of `TpcData` (`datamodule`), and `Pretraining`
trains an encoder without labels on `CorpusData` (`corpus`). `adapting` starts a training from
trained weights, `linear_probe` fits a head to frozen embeddings, and `abstention` teaches a
classifier when to answer `unknown`.
"""
