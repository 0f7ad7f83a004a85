# %% [markdown]
# # Thin ACTS's seeds and tracks
# Needs the `acts` extra, which simulates the events. With files of your own, skip the first cell.

# %%
from pathlib import Path
from tempfile import mkdtemp

from pytorch_lightning import Trainer

import recolab
from recolab import tracking

events = Path(mkdtemp(prefix="acts_", dir="."))
tracking.Simulation(events=3, pileup=5).write(events)

# %% The shipped seed filter: a row for each seed.
seeds = recolab.load("seeds").predict(events)
print(seeds.groupby("event")["kept"].mean())

# %% The shipped track solver beside its baselines. A notebook shows `results` with its figures.
results = tracking.TrackEvaluator()(recolab.load("tracks"), tracking.TrackData(events))
print(results.tables["tracks"].to_string(index=False))

# %% A filter of your own, which starts from the shipped weights.
trainer = Trainer(max_epochs=5, default_root_dir=events, logger=False)
task = tracking.UsefulSeedTask(recolab.load("seeds"))
trainer.fit(task, tracking.SeedData(events))
trainer.save_checkpoint(events / "filter.ckpt")
print(recolab.load(events / "filter.ckpt").predict(events)["kept"].mean())
