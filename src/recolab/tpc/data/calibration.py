"""A run's calibration, and the conversion of its hits into the units of a network's training."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np

from recolab.errors import InputError
from recolab.settings import check_number

ALIKE = 0.2  # the tolerance of `Calibration.is_near` within which a network needs no conversion
OTHER_GAINS = (0.4, 2.5, 0.2, 5.0)  # factors on the assumed gain, tried where the gain is unknown


@dataclass(frozen=True)
class Calibration:
    """What turns a run's charges into energy, and its z into true mm.

    Each value is a number, an array with a number for each event, or None if it is not known.

    Attributes:
        counts_per_mev: The gain, in ADC counts for each MeV. A gain of 1 leaves energy in ADC
            counts.
        pedestal: The ADC counts in each hit that are not signal. A hit's energy is (charge -
            pedestal) / counts_per_mev.
        z_scale: The ratio of z as read to true z.
    """

    counts_per_mev: Any = None
    pedestal: Any = None
    z_scale: Any = None

    def __post_init__(self) -> None:
        for name, least in {"counts_per_mev": 1e-9, "pedestal": -1e9, "z_scale": 1e-3}.items():
            value = getattr(self, name)
            if not isinstance(value, np.ndarray | None):
                check_number(f"data.calibration.{name}", value, least)

    @classmethod
    def of(cls, given: "Self | Mapping[str, Any] | None") -> Self:
        """Return a `Calibration` unchanged, or build one from a dict of its values or from None.

        Raises:
            InputError: If a name in the dict is unknown, or a value is out of range.
        """
        try:
            return given if isinstance(given, cls) else cls(**(given or {}))  # type: ignore[arg-type]
        except TypeError as error:
            raise InputError(
                f"A calibration is a dict of counts_per_mev, pedestal and z_scale, not {given}."
            ) from error

    @property
    def in_mev(self) -> bool:
        """Whether the gain is known and is not 1, so that energies come out in MeV."""
        return self.counts_per_mev is not None and bool(np.all(self.counts_per_mev != 1))

    def or_else(self, other: "Calibration") -> "Calibration":
        """Return this calibration, with each value that is not known taken from `other`."""
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Calibration(*(theirs if ours is None else ours for ours, theirs in pairs))

    def is_near(self, other: "Calibration", charge: float, tolerance: float) -> bool:
        """Return whether `other` has nearly this gain, and gives a typical hit nearly its counts.

        Args:
            other: Another calibration. Both must have a gain and a pedestal.
            charge: The charge of a typical hit under this calibration, in counts.
            tolerance: The bound on the absolute logarithm of the gains' ratio, and on the relative
                difference between the counts that the two calibrations give that hit's energy.
        """
        gain = other.counts_per_mev / self.counts_per_mev
        shift = ((charge - self.pedestal) * gain + other.pedestal - charge) / charge
        return max(abs(np.log(gain)), abs(shift)) < tolerance


AS_READ = Calibration(1.0, 0.0, 1.0)  # changes no hit, and so leaves energy in counts


@dataclass(frozen=True, eq=False)
class Stretch:
    """A part of a run over which one calibration holds: the whole run, unless its gain changes.

    Attributes:
        given: What the user gave of the calibration.
        estimates: The calibrations fitted to the run's tracks (see `bands`), if `given` has no
            gain. There is none where no band is found, and there are two where a single band could
            be of either of two particles.
        bands: The names of the bands that the first estimate finds.
        tracks: The number of tracks in those bands.
        remark: Why there is not exactly one estimate, in words for a report.
        scatter: The scatter of the logarithm of the charge, beyond the bands' own spread.
        is_pooled: Whether the estimate rests on the tracks of several small runs.
    """

    given: Calibration = Calibration()
    estimates: tuple[Calibration, ...] = ()
    bands: tuple[str, ...] = ()
    tracks: int = 0
    remark: str = ""
    scatter: float = 0.0
    is_pooled: bool = False

    @property
    def best(self) -> Calibration:
        """The calibration to use: the estimate if there is exactly one, and else what was given.

        A missing gain or z scale is filled in as 1, and a missing pedestal as 0. With no gain, the
        energy therefore stays in counts.
        """
        return self.estimates[0] if len(self.estimates) == 1 else self.given.or_else(AS_READ)


AS_TRAINED = Stretch(Calibration(counts_per_mev=1))  # of simulated events, which are not converted


@dataclass(frozen=True)
class Charges:
    """The conversion of a run's hits into the units in which a network was trained.

    Attributes:
        trained: The calibration of the hits that the network was trained on.
        assumed: The calibration that the run is taken to have. The one that a network stores is its
            default, for runs whose gain is neither given nor estimated.
        ceiling: The highest charge of a hit in training. Converted charges are capped at it.
    """

    trained: Calibration
    assumed: Calibration
    ceiling: float

    @classmethod
    def of(cls, given: "Self | Mapping[str, Any]") -> Self:
        """Return a `Charges` unchanged, or build one from the dict that a checkpoint holds."""
        if not isinstance(given, Mapping):
            return given
        trained, assumed = (Calibration.of(given[name]) for name in ("trained", "assumed"))
        return cls(trained, assumed, given["ceiling"])

    def with_calibration(self, given: Calibration) -> Self:
        """Return a copy whose `assumed` calibration is `given`, with the missing values filled in.

        If `given` has a gain other than 1, a missing pedestal is 0 and a missing z scale is 1.
        Otherwise the assumed gain stays, and so does each other value that `given` lacks.
        """
        known = given.or_else(AS_READ) if given.in_mev else replace(given, counts_per_mev=None)
        return replace(self, assumed=known.or_else(self.assumed))

    def candidates(
        self, stretch: Stretch, typical_charge: float, trust_one_band: bool
    ) -> list[Self]:
        """List the conversions that could be right for a stretch, the likeliest first.

        A classifier answers at the first, and says "unknown" if another gives a different class.

        Args:
            stretch: What is known of the events' calibration.
            typical_charge: The charge of a typical hit, in the network's units.
            trust_one_band: Whether to rely on an estimate from a single band. That is safe only if
                the run's particles must be among those that the detector's bands describe.

        Returns:
            If the gain is given, one conversion at that gain. If the only estimate is within about
            20% of the assumed calibration, one at the assumed calibration. With no estimate, one at
            the assumed gain and four at 0.2 to 5 times that gain. Otherwise one for each estimate,
            followed by the assumed one if there is a single band that is not trusted.
        """
        plain = self.with_calibration(stretch.given)
        if stretch.given.counts_per_mev is not None:
            return [plain]
        if not stretch.estimates:
            return [plain, *(plain._at_gain(factor, stretch.given) for factor in OTHER_GAINS)]
        ways = [self.with_calibration(estimate) for estimate in stretch.estimates]
        charge = self.in_units_of(plain.assumed, typical_charge)
        if len(ways) == 1 and plain.assumed.is_near(stretch.best, charge, ALIKE):
            return [plain]
        return ways if len(stretch.bands) > 1 or trust_one_band else [*ways, plain]

    def in_units_of(self, run: Calibration, charge: float) -> float:
        """Scale a `charge` from the training's gain to the gain of `run`, ignoring pedestals."""
        return charge * run.counts_per_mev / self.trained.counts_per_mev

    def transform(self) -> np.ndarray | None:
        """Return the conversion as numbers, or None if the run is calibrated as the training was.

        Returns:
            A float32 array of shape (3, 4), whose rows are the factors, offsets and ceilings of x,
            y, z and charge. Hits become `minimum(hits * factors + offsets, ceilings)`.
        """
        trained, run = self.trained, self.assumed
        if trained == run:
            return None
        gain = trained.counts_per_mev / run.counts_per_mev
        factors = [1, 1, trained.z_scale / run.z_scale, gain]
        offsets = [0, 0, 0, trained.pedestal - gain * run.pedestal]
        ceilings = [np.inf, np.inf, np.inf, self.ceiling]
        return np.array([factors, offsets, ceilings], np.float32)

    def _at_gain(self, factor: float, given: Calibration) -> Self:
        """Assume a gain and, unless one is `given`, a pedestal that are `factor` times as high."""
        gain, pedestal, z_scale = astuple(self.assumed)
        other = given.or_else(Calibration(gain * factor, pedestal * factor, z_scale))
        return replace(self, assumed=other)
