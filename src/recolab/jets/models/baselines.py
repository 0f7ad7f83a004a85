"""The standard jet algorithms, as FastJet itself runs them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import awkward as ak
import fastjet
import numpy as np

from recolab.errors import InputError
from recolab.jets.arrays import as_records
from recolab.jets.models.clustering import Jets, cluster_events
from recolab.jets.models.spectral import Definition, SpectralDefinition
from recolab.settings import check_number

ALGORITHMS = {
    "anti-kT": fastjet.antikt_algorithm,
    "kT": fastjet.kt_algorithm,
    "C/A": fastjet.cambridge_algorithm,
}


@dataclass(frozen=True)
class Baseline:
    algorithm: str
    radius: float

    def __str__(self) -> str:
        return f"{self.algorithm} {self.radius:g}"


Algorithm = Definition | Baseline
SPECTRAL = "spectral"
PLANE = "plane"


@dataclass(frozen=True)
class Rivals:
    """What the model is judged beside. conf/experiment/jets.yaml explains each setting."""

    radii: Sequence[float] = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
    other_radii: Sequence[float] = (0.4, 0.8)
    drawn_radii: Sequence[float] = (0.4, 0.8)
    plane: bool = True
    definitions: Mapping[str, Definition | None] = field(
        default_factory=lambda: {"tuned_plane": SpectralDefinition.plane()}
    )

    def __post_init__(self) -> None:
        for radii in (self.radii, self.other_radii, self.drawn_radii):
            if not isinstance(radii, Sequence):
                raise InputError(f"Radii must be a list such as [0.4,0.8], not {radii!r}.")
            for radius in radii:
                check_number("A radius", radius, 0.01, 3)

    def with_model(self, model: Definition) -> dict[str, Algorithm]:
        """By name, the model first."""
        named: dict[str, Algorithm] = {SPECTRAL: model}
        if self.plane and isinstance(model, SpectralDefinition) and model.embedding != PLANE:
            named[PLANE] = replace(model, embedding=PLANE)
        named |= {name: each for name, each in self.definitions.items() if each is not None}
        named |= anti_kt(self.radii) | anti_kt(self.drawn_radii)
        return named | _named("kT", self.other_radii) | _named("C/A", self.other_radii)

    def drawn(self) -> list[str]:
        """The few names that figures and the slower studies use."""
        return [SPECTRAL, *anti_kt(self.drawn_radii)]


def anti_kt(radii: Sequence[float]) -> dict[str, Algorithm]:
    return _named("anti-kT", radii)


def _named(algorithm: str, radii: Sequence[float]) -> dict[str, Algorithm]:
    baselines = [Baseline(algorithm, radius) for radius in radii]
    return {str(baseline): baseline for baseline in baselines}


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
