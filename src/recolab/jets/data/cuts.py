"""The cuts that choose particles to cluster and jets to score."""

from dataclasses import dataclass

import awkward as ak
import numpy as np

from recolab.jets.data.arrays import flatten_momenta
from recolab.jets.data.jets import Jets
from recolab.settings import check_number

LEAST_CONSTITUENTS = 2  # of a jet that is scored, so that a lone lepton or photon is not one


@dataclass(frozen=True)
class Cuts:
    """Momenta in GeV."""

    min_particle_pt: float
    max_eta: float
    min_jet_pt: float
    min_leading_jet_pt: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_number(name, value, 0)

    def describe_particles(self) -> str:
        return f"Particles need pT > {self.min_particle_pt:g} GeV and |η| < {self.max_eta:g}."

    def accepted(self, particles: ak.Array) -> ak.Array:
        momenta, counts = flatten_momenta(particles)
        pt = np.sqrt(momenta[:, 0] ** 2 + momenta[:, 1] ** 2)
        central = np.abs(momenta[:, 2]) < pt * np.sinh(min(self.max_eta, 300))
        return particles[ak.unflatten((pt > self.min_particle_pt) & central, counts)]

    def passing(self, jets: Jets, sizes: np.ndarray | None = None) -> np.ndarray:
        """Which jets count in the scores."""
        leading_pt = jets.pt[np.searchsorted(jets.event, jets.event)]
        return (
            (jets.pt > self.min_jet_pt)
            & (leading_pt > self.min_leading_jet_pt)
            & ((jets.sizes if sizes is None else sizes) >= LEAST_CONSTITUENTS)
        )
