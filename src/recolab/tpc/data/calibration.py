"""What turns a run's charges into energy, and its hits into those that a network knows."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np

from recolab.errors import InputError
from recolab.settings import check_number

ALIKE = 0.2  # in the logarithms of gain and of a hit's charge: so near, a network needs no help
OTHER_GAINS = (0.4, 2.5, 0.2, 5.0)  # over the training's, at which an unknown gain is tried


@dataclass(frozen=True)
class Calibration:
    """One number for a run, or one for each event. None is not known."""

    counts_per_mev: Any = None  # 1 leaves energy in ADC counts
    pedestal: Any = None  # counts in each hit that are not signal
    z_scale: Any = None  # z as read, over true z

    def __post_init__(self) -> None:
        for name, least in {"counts_per_mev": 1e-9, "pedestal": -1e9, "z_scale": 1e-3}.items():
            if not isinstance(value := getattr(self, name), np.ndarray | None):
                check_number(f"data.calibration.{name}", value, least)

    @classmethod
    def of(cls, given: "Self | Mapping[str, Any] | None") -> Self:
        try:
            return given if isinstance(given, cls) else cls(**(given or {}))  # type: ignore[arg-type]
        except TypeError as error:
            raise InputError(
                f"A calibration is a dict of counts_per_mev, pedestal and z_scale, not {given}."
            ) from error

    @property
    def in_mev(self) -> bool:
        return self.counts_per_mev is not None and bool(np.all(self.counts_per_mev != 1))

    def or_else(self, other: "Calibration") -> "Calibration":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Calibration(*(theirs if ours is None else ours for ours, theirs in pairs))

    def is_near(self, other: "Calibration", charge: float, tolerance: float) -> bool:
        """Whether the `other` changes the gain, and a hit of this `charge`, by under that share."""
        gain = other.counts_per_mev / self.counts_per_mev
        shift = ((charge - self.pedestal) * gain + other.pedestal - charge) / charge
        return max(abs(np.log(gain)), abs(shift)) < tolerance


AS_READ = Calibration(1.0, 0.0, 1.0)


@dataclass(frozen=True, eq=False)
class Stretch:
    """A part of a run that has one calibration; all of it, unless the gain changes.

    It holds what the user gave and, if that has no gain, the readings of its bands. There is no
    reading where the bands cannot be told, and there are two where they leave a doubt.
    """

    given: Calibration = Calibration()
    readings: tuple[Calibration, ...] = ()
    bands: tuple[str, ...] = ()  # those that the first reading finds
    tracks: int = 0  # in them
    remark: str = ""  # why there is not one reading
    scatter: float = 0.0  # of the logarithm of the charge, beyond the bands' own spread
    is_pooled: bool = False  # whether the tracks are those of several small runs

    @property
    def best(self) -> Calibration:
        """In MeV if it can be, and else in counts."""
        return self.readings[0] if len(self.readings) == 1 else self.given.or_else(AS_READ)


AS_TRAINED = Stretch(Calibration(counts_per_mev=1))  # of simulated events, which are not converted


@dataclass(frozen=True)
class Charges:
    """A network's own units: it gets each run's hits as the `trained` calibration has them."""

    trained: Calibration
    assumed: Calibration  # of a run that does not tell its own
    ceiling: float  # the highest charge in training, at which the others are cut

    @classmethod
    def of(cls, given: "Self | Mapping[str, Any]") -> Self:
        if not isinstance(given, Mapping):
            return given
        trained, assumed = (Calibration.of(given[name]) for name in ("trained", "assumed"))
        return cls(trained, assumed, given["ceiling"])

    def assuming(self, given: Calibration) -> Self:
        """A gain in MeV stands alone, as it does for the energy. Other parts fill gaps."""
        known = given.or_else(AS_READ) if given.in_mev else replace(given, counts_per_mev=None)
        return replace(self, assumed=known.or_else(self.assumed))

    def readings(self, stretch: Stretch, typical_charge: float, trust_one_band: bool) -> list[Self]:
        """The ways in which a classifier should take a stretch. It answers where they agree.

        One band alone tells the gain only if it is of a particle that the bands know.
        """
        plain = self.assuming(stretch.given)
        if stretch.given.counts_per_mev is not None:
            return [plain]
        if not stretch.readings:
            return [plain, *(plain._at_gain(factor, stretch.given) for factor in OTHER_GAINS)]
        ways = [self.assuming(reading) for reading in stretch.readings]
        charge = self.in_units_of(plain.assumed, typical_charge)
        if len(ways) == 1 and plain.assumed.is_near(stretch.best, charge, ALIKE):
            return [plain]
        return ways if len(stretch.bands) > 1 or trust_one_band else [*ways, plain]

    def in_units_of(self, run: Calibration, charge: float) -> float:
        """About what a charge of the network's is in that run."""
        return charge * run.counts_per_mev / self.trained.counts_per_mev

    def transform(self) -> np.ndarray | None:
        """(3, 4) float32: a factor, an offset and a ceiling for x, y, z and charge."""
        ours, theirs = self.trained, self.assumed
        if ours == theirs:
            return None
        gain = ours.counts_per_mev / theirs.counts_per_mev
        factors = [1, 1, ours.z_scale / theirs.z_scale, gain]
        offsets = [0, 0, 0, ours.pedestal - gain * theirs.pedestal]
        return np.array([factors, offsets, [*[np.inf] * 3, self.ceiling]], np.float32)

    def _at_gain(self, factor: float, given: Calibration) -> Self:
        """Assuming a gain and, unless it is `given`, a pedestal that are higher by the factor."""
        gain, pedestal, z_scale = astuple(self.assumed)
        other = given.or_else(Calibration(gain * factor, pedestal * factor, z_scale))
        return replace(self, assumed=other)
