"""Anti-kT, kT and Cambridge/Aachen, which FastJet runs."""

from dataclasses import dataclass

import awkward as ak
import numpy as np

from recolab.jets.data.arrays import as_records
from recolab.settings import check_choice, check_number

ALGORITHMS = {"anti-kT": "antikt_algorithm", "kT": "kt_algorithm", "C/A": "cambridge_algorithm"}


@dataclass(frozen=True)
class Baseline:
    """One of the standard jet algorithms with a fixed radius, as FastJet itself runs it.

    Attributes:
        algorithm: "anti-kT", "kT" or "C/A".
        radius: The radius R, in rapidity and azimuth.
    """

    algorithm: str = "anti-kT"
    radius: float = 0.4

    def __post_init__(self) -> None:
        check_choice("algorithm", self.algorithm, ALGORITHMS)
        check_number("A radius", self.radius, 0.01, 3)

    def __str__(self) -> str:
        return f"{self.algorithm} {self.radius:g}"

    def labels(self, momenta: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Cluster events, and return a label for each particle that identifies its jet.

        The label is the index in `momenta` of one of the jet's particles.

        Args:
            momenta: The particles of several events end to end, (particles, 4) in GeV.
            counts: The number of particles in each event.
        """
        import fastjet  # only here, to spare the other algorithms its start-up

        algorithm = getattr(fastjet, ALGORITHMS[self.algorithm])
        definition = fastjet.JetDefinition(algorithm, float(self.radius))
        sequence = fastjet.ClusterSequence(as_records(momenta, counts), definition)
        members = sequence.constituent_index()
        sizes = ak.to_numpy(ak.flatten(ak.num(members, axis=2)))
        starts = np.repeat(np.cumsum(counts) - counts, ak.to_numpy(ak.num(members)))
        rows = ak.to_numpy(ak.ravel(members)).astype(np.int64) + np.repeat(starts, sizes)
        labels = np.arange(len(momenta))
        labels[rows] = np.repeat(rows[np.cumsum(sizes) - sizes], sizes)
        return labels
