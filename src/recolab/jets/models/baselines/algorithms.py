"""The standard jet algorithms, and running any algorithm beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import awkward as ak
import numpy as np

from recolab.errors import InputError
from recolab.jets.data.arrays import as_records
from recolab.jets.models.baselines.variable_r import VariableR
from recolab.jets.models.clustering import (
    Definition,
    Jets,
    check_sizes,
    cluster_events,
    final_ids,
)
from recolab.jets.models.learnt.definition import LearntDefinition
from recolab.jets.models.spectral.default import SpectralDefinition
from recolab.settings import check_choice, check_number

ALGORITHMS = {"anti-kT": "antikt_algorithm", "kT": "kt_algorithm", "C/A": "cambridge_algorithm"}


@dataclass(frozen=True)
class Baseline:
    """`anti-kT`, `kT` or `C/A`, as FastJet itself runs it."""

    algorithm: str = "anti-kT"
    radius: float = 0.4

    def __post_init__(self) -> None:
        check_choice("algorithm", self.algorithm, ALGORITHMS)
        check_number("A radius", self.radius, 0.01, 3)

    def __str__(self) -> str:
        return f"{self.algorithm} {self.radius:g}"

    def labels(self, momenta: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """For each particle of events that lie end to end, the row of one in the same jet."""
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


Standard = Baseline | VariableR
Algorithm = Definition | Standard


@dataclass(frozen=True)
class Rivals:
    """What the model is judged beside. conf/experiment/jets.yaml explains each setting."""

    radii: Sequence[float] = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
    other_radii: Sequence[float] = (0.4, 0.8)
    drawn_radii: Sequence[float] = (0.4, 0.8)
    definitions: Mapping[str, Algorithm | None] = field(
        default_factory=lambda: {
            "variable_r": VariableR(),
            "tuned_plane": SpectralDefinition.plane(),
        }
    )

    def __post_init__(self) -> None:
        for radii in (self.radii, self.other_radii, self.drawn_radii):
            anti_kt(radii)

    def with_model(self, model: Algorithm) -> dict[str, Algorithm]:
        """By name, the model first."""
        name = "learnt" if isinstance(model, LearntDefinition) else "spectral"
        named: dict[str, Algorithm] = {"model" if isinstance(model, Standard) else name: model}
        named |= {name: each for name, each in self.definitions.items() if each is not None}
        named |= anti_kt(self.radii) | anti_kt(self.drawn_radii)
        return named | _named("kT", self.other_radii) | _named("C/A", self.other_radii)

    def variable_r(self) -> dict[str, Algorithm]:
        return {k: each for k, each in self.definitions.items() if isinstance(each, VariableR)}

    def to_beat(self) -> dict[str, Algorithm]:
        """The standard algorithms, of which the objective takes each sample's best."""
        return self.variable_r() | anti_kt(self.radii)

    def drawn(self) -> dict[str, Algorithm]:
        """The few that figures and the slower studies use."""
        return self.variable_r() | anti_kt(self.drawn_radii)


def anti_kt(radii: Sequence[float]) -> dict[str, Algorithm]:
    return _named("anti-kT", radii)


def _named(algorithm: str, radii: Sequence[float]) -> dict[str, Algorithm]:
    if not isinstance(radii, Sequence):
        raise InputError(f"Radii must be a list such as [0.4,0.8], not {radii!r}.")
    baselines = [Baseline(algorithm, radius) for radius in radii]
    return {str(baseline): baseline for baseline in baselines}


def find_jets(momenta: np.ndarray, counts: np.ndarray, algorithm: Algorithm, workers: int) -> Jets:
    """Cluster events that lie end to end. Each jet is the sum of its particles."""
    check_sizes(counts, algorithm)
    return Jets.from_labels(momenta, counts, jet_labels(momenta, counts, algorithm, workers))


def jet_labels(
    momenta: np.ndarray, counts: np.ndarray, algorithm: Algorithm, workers: int
) -> np.ndarray:
    """For each particle a number that only the particles of its jet share."""
    if isinstance(algorithm, Standard):
        return algorithm.labels(momenta, counts)
    return final_ids(counts, cluster_events(momenta, counts, algorithm, workers=workers))
