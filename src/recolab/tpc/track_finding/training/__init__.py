"""Training the track finder: the DataModule, and the LightningModule with its losses."""
