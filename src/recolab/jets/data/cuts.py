"""The cuts that choose particles to cluster and jets to score."""

from dataclasses import dataclass

import awkward as ak
import numpy as np

from recolab.jets.data.arrays import flatten_momenta
from recolab.jets.data.jets import Jets
from recolab.jets.data.kinematics import PX, PY, PZ
from recolab.settings import check_number

LEAST_CONSTITUENTS = 2  # of a jet that is scored, so that a lone lepton or photon is not one


@dataclass(frozen=True)
class Cuts:
    """The cuts on the particles that are clustered, and on the jets that are scored.

    Attributes:
        min_particle_pt: The pT that a particle must exceed, in GeV.
        max_eta: The largest |pseudorapidity| of a particle.
        min_jet_pt: The pT that a jet must exceed, in GeV.
        min_leading_jet_pt: The pT, in GeV, that an event's hardest jet must exceed for any of the
            event's jets to be scored.
    """

    min_particle_pt: float
    max_eta: float
    min_jet_pt: float
    min_leading_jet_pt: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_number(name, value, 0)

    def describe_particles(self) -> str:
        """Return a sentence for the report that states the cuts on particles."""
        return f"Particles need pT > {self.min_particle_pt:g} GeV and |η| < {self.max_eta:g}."

    def accepted(self, particles: ak.Array) -> ak.Array:
        """Return the particles that pass the cuts, given and returned as a list for each event."""
        momenta, counts = flatten_momenta(particles)
        pt = np.sqrt(momenta[:, PX] ** 2 + momenta[:, PY] ** 2)
        central = np.abs(momenta[:, PZ]) < pt * np.sinh(min(self.max_eta, 300))
        return particles[ak.unflatten((pt > self.min_particle_pt) & central, counts)]

    def passing(self, jets: Jets, sizes: np.ndarray | None = None) -> np.ndarray:
        """Return a mask of the jets that pass both jet pT cuts and have two or more constituents.

        Args:
            jets: The jets of any number of events.
            sizes: The number of constituents to count for each jet; by default its particles.
        """
        leading_pt = jets.pt[np.searchsorted(jets.event, jets.event)]
        return (
            (jets.pt > self.min_jet_pt)
            & (leading_pt > self.min_leading_jet_pt)
            & ((jets.sizes if sizes is None else sizes) >= LEAST_CONSTITUENTS)
        )
