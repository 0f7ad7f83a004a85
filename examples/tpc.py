# %% [markdown]
# # TPC events
# Embed a run, compare the shipped encoder with an untrained one, and classify from 30 labels.

# %%
import recolab
from recolab.tpc import TpcData

# %% [markdown]
# A simulated GADGET II run stands in for yours: `recolab.tpc.read("run_0012.h5")`.

# %%
readout = {"gain": 27_500, "pedestal": 360, "threshold": 135, "z_scale": 1}
run = TpcData(simulation={"events": 400, "readout": readout}, simulation_labels="process")
events = recolab.tpc.read(list(run.events))
recolab.tpc.show(events[:6])

# %%
encoder = recolab.load("tpc_encoder")
encoder.embed(events).shape

# %% [markdown]
# Linear probes on the encoder, its untrained twin and simple features.

# %%
recolab.tpc.probe(encoder, events, run.labels, random_seeds=1, repeats=3)

# %% [markdown]
# Thirty labels, by event number, make a classifier. It says `unknown` where it is in doubt.

# %%
classifier = recolab.tpc.fit_probe(encoder, events, dict(enumerate(run.labels[:30])))
classifier.predict(events).head()

# %% [markdown]
# The spectrum of each class, in MeV by the calibration that the run's own bands give.

# %%
recolab.tpc.summarise(classifier, events).figures["spectra"]

# %% [markdown]
# The events that are most like event 3.

# %%
found = recolab.tpc.search(encoder, events, like=[3])
recolab.tpc.show(events[found.index[:6].to_numpy()])
