"""Small events, and ways to compare clusterings."""

import numpy as np
from hypothesis import strategies as st

from recolab.jets import ClusterSequence
from recolab.jets.data.arrays import as_records
from recolab.jets.data.kinematics import massless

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


def even(seed, count, reach=2.5):
    """Soft particles of 1 GeV on average, up to the rapidity `reach`."""
    rng = np.random.default_rng(seed)
    y, phi = rng.uniform(-1, 1, (2, count)) * [[reach], [np.pi]]
    return massless(0.5 + rng.exponential(0.5, count), y, phi)


def dijet():
    """Two narrow jets of ten particles each, with 200 and 120 GeV."""
    rng, shares = np.random.default_rng(0), 0.6 ** np.arange(10)
    pts = np.outer([200, 120], shares / shares.sum())
    y, phi = rng.normal(0, 0.05, (2, 2, 10)) + np.array([[0.2, -0.2], [0, 3.1]])[..., None]
    return massless(pts, y, phi).reshape(-1, 4)


def records(*events):
    return as_records(np.concatenate(events), np.array([len(each) for each in events]))


def partition(groups):
    return {frozenset(group) for group in groups}


def jets_of(momenta, definition, min_pt=0.0):
    sequence = ClusterSequence(records(momenta), definition)
    return partition(sequence.constituent_index(min_pt)[0].tolist())


def cambridge_aachen(momenta, radius):
    """The rows of each of FastJet's jets, and the jets' four-momenta."""
    import fastjet

    definition = fastjet.JetDefinition(fastjet.cambridge_algorithm, radius)
    groups = fastjet.ClusterSequence(records(momenta), definition).constituent_index()[0].tolist()
    return groups, np.array([momenta[rows].sum(axis=0) for rows in groups])
