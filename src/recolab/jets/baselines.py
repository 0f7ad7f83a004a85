"""The standard jet algorithms, as FastJet itself runs them."""

from collections.abc import Iterable
from dataclasses import dataclass

import awkward as ak
import fastjet
import numpy as np

from recolab.jets.arrays import as_records
from recolab.jets.clustering import Jets, cluster_events
from recolab.jets.settings import check_number
from recolab.jets.spectral import Definition

ALGORITHMS = {
    "anti-kT": fastjet.antikt_algorithm,
    "kT": fastjet.kt_algorithm,
    "C/A": fastjet.cambridge_algorithm,
}


@dataclass(frozen=True)
class Baseline:
    algorithm: str
    radius: float

    def __post_init__(self) -> None:
        check_number("A radius", self.radius, 0.01, 3)

    def __str__(self) -> str:
        return f"{self.algorithm} {self.radius:g}"


Algorithm = Definition | Baseline
SPECTRAL = "spectral"


def contenders(
    model: Definition, radii: Iterable[float], other_radii: Iterable[float] = ()
) -> dict[str, Algorithm]:
    """By name: the model, anti-kT at `radii`, and kT and Cambridge/Aachen at `other_radii`."""
    baselines = [Baseline("anti-kT", radius) for radius in radii]
    baselines += [Baseline(name, radius) for name in ("kT", "C/A") for radius in other_radii]
    return {SPECTRAL: model, **{str(baseline): baseline for baseline in baselines}}


def find_jets(momenta: np.ndarray, counts: np.ndarray, algorithm: Algorithm, workers: int) -> Jets:
    if not isinstance(algorithm, Baseline):
        histories = cluster_events(momenta, counts, algorithm, workers=workers)
        return Jets.from_merges(momenta, counts, histories)
    definition = fastjet.JetDefinition(ALGORITHMS[algorithm.algorithm], float(algorithm.radius))
    members = fastjet.ClusterSequence(as_records(momenta, counts), definition).constituent_index()
    members = ak.flatten(members + (np.cumsum(counts) - counts))  # jets by rows of `momenta`
    labels = np.arange(len(momenta))  # each particle takes the row of its jet's first
    labels[ak.to_numpy(ak.flatten(members))] = np.repeat(
        ak.to_numpy(members[:, 0]), ak.to_numpy(ak.num(members))
    )
    return Jets.from_labels(momenta, counts, labels)
