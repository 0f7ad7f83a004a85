# %% [markdown]
# # Spectral jets
# Find jets in a table of particles, and compare them with anti-kT's. Needs the `jets` extra.

# %%
import numpy as np
import pandas as pd

import recolab.jets
from recolab.jets import ClusterSequence, Rivals, SpectralDefinition, VariableR

# %% [markdown]
# A table with a row a particle: 20 events, each with two sprays back to back.
# Your own file takes its place with `recolab.jets.read("events.hepmc")`.

# %%
rng = np.random.default_rng(0)
shape = (20, 2, 15)  # events, sprays, particles
axes = rng.uniform(-np.pi, np.pi, (20, 1, 1)) + np.array([[0], [np.pi]])
table = pd.DataFrame(
    {
        "event": np.repeat(np.arange(20), 30),
        "pt": 0.5 + rng.exponential(5, shape).ravel(),
        "eta": rng.normal(rng.uniform(-1.5, 1.5, (20, 2, 1)), 0.15, shape).ravel(),
        "phi": rng.normal(axes, 0.15, shape).ravel(),
        "mass": 0.0,
    }
)
events = recolab.jets.read(table)

# %% [markdown]
# `ClusterSequence` works as fastjet's does.

# %%
sequence = ClusterSequence(events, SpectralDefinition())
jets = sequence.inclusive_jets(min_pt=15)
print(jets[0].pt, sequence.constituent_index(min_pt=15)[0])

# %% [markdown]
# A jet is the sum of its particles. `predict` can also subtract pile-up by area.

# %%
subtracted = recolab.jets.predict(events, mitigation=["area"])
print(subtracted.rho[0], subtracted.jets[0].area, subtracted.jets[0].raw_pt)

# %% [markdown]
# FastJet measures each jet's substructure, and any definition can recluster its constituents.

# %%
print(sequence.soft_drop(min_pt=15).msoftdrop[0])
subjets = ClusterSequence(sequence.constituents(min_pt=15), VariableR(rho=5, min_radius=0.1))
print(subjets.inclusive_jets(min_pt=5).pt[0])

# %% [markdown]
# `evaluate` gives the sections of the command's report, and a notebook shows them.
# Without events it simulates some: `recolab.jets.evaluate(processes="top", events=500)`.

# %%
rivals = Rivals(radii=[0.4], other_radii=[], drawn_radii=[0.4])
results = recolab.jets.evaluate(events, evaluators=["overview", "display"], rivals=rivals)
print(results.tables["jets"])
results
