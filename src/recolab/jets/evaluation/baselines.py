"""The choice of algorithms that a report compares the model with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from recolab.errors import InputError
from recolab.jets.models.baselines.fixed_radius import Baseline
from recolab.jets.models.baselines.variable_r import VariableR
from recolab.jets.models.clustering import Algorithm, Standard
from recolab.jets.models.learnt.definition import LearntDefinition
from recolab.jets.models.spectral.default import SpectralDefinition


@dataclass(frozen=True)
class Rivals:
    """The baselines that a report compares the model with.

    Attributes:
        radii: The radii of anti-kT.
        other_radii: The radii of kT and of Cambridge/Aachen.
        drawn_radii: The radii of anti-kT in the figures and the slower studies.
        definitions: Further algorithms by name; one that is None is left out. By default
            `VariableR()` as "variable_r", and `SpectralDefinition.plane()` as "tuned_plane".
    """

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
        """Return the model and then every baseline, by their names in the report.

        The model is called "spectral" or "learnt", or "model" if it is a standard algorithm itself.
        """
        name = "learnt" if isinstance(model, LearntDefinition) else "spectral"
        named: dict[str, Algorithm] = {"model" if isinstance(model, Standard) else name: model}
        for name, algorithm in self.definitions.items():
            if algorithm is not None and name in named:
                raise InputError(
                    f"'{name}' is the report's name for the model. Rename the baseline."
                )
            if algorithm is not None:
                named[name] = algorithm
        named |= anti_kt(self.radii) | anti_kt(self.drawn_radii)
        return named | _named("kT", self.other_radii) | _named("C/A", self.other_radii)

    def variable_r(self) -> dict[str, Algorithm]:
        """Return those of `definitions` that are Variable-R, by name."""
        return {k: each for k, each in self.definitions.items() if isinstance(each, VariableR)}

    def to_beat(self) -> dict[str, Algorithm]:
        """Return Variable-R and anti-kT at `radii` by name: the baselines of `peaks/objective`."""
        return self.variable_r() | anti_kt(self.radii)

    def drawn(self) -> dict[str, Algorithm]:
        """Return Variable-R and anti-kT at `drawn_radii`, for figures and the slower studies."""
        return self.variable_r() | anti_kt(self.drawn_radii)


def anti_kt(radii: Sequence[float]) -> dict[str, Algorithm]:
    """Return anti-kT at each of the `radii`, by names such as "anti-kT 0.4"."""
    return _named("anti-kT", radii)


def _named(algorithm: str, radii: Sequence[float]) -> dict[str, Algorithm]:
    if not isinstance(radii, Sequence):
        raise InputError(f"Radii must be a list such as [0.4,0.8], not {radii!r}.")
    baselines = [Baseline(algorithm, radius) for radius in radii]
    return {str(baseline): baseline for baseline in baselines}
