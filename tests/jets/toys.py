"""Small events, and ways to compare clusterings."""

import numpy as np
from hypothesis import strategies as st

from recolab.jets import ClusterSequence
from recolab.jets.arrays import as_records
from recolab.jets.kinematics import massless

seeds = st.integers(0, 2**32 - 1)


def event(*rows):
    """Massless particles from rows of pT, rapidity and azimuth."""
    return massless(*np.array(rows, float).reshape(-1, 3).T)


def spray(seed, count=None):
    """A few clumps of hard particles over an even spread of soft ones."""
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 30) if count is None else count
    cores = rng.uniform([-2, -np.pi], [2, np.pi], (3, 2))
    in_clump = rng.random(count) < 0.6
    offsets = rng.normal(size=(count, 2)) * np.where(in_clump, 0.25, 1.5)[:, None]
    y, phi = (cores[rng.integers(3, size=count)] + offsets).T
    return massless(0.5 + rng.exponential(np.where(in_clump, 8, 1)), y, phi)


def records(*events):
    return as_records(np.concatenate(events), np.array([len(each) for each in events]))


def partition(groups):
    return {frozenset(group) for group in groups}


def jets_of(momenta, definition, min_pt=0.0):
    sequence = ClusterSequence(records(momenta), definition)
    return partition(sequence.constituent_index(min_pt)[0].tolist())
