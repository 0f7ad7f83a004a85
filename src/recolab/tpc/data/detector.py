"""What a network and a reader must know of a detector."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from recolab.configs import options, read_config
from recolab.errors import InputError
from recolab.settings import check_choice, check_number


@dataclass(frozen=True)
class Band:
    """Where one particle's stopping tracks lie, as a table by their charge-weighted length."""

    name: str
    lengths: Sequence[float]  # mm
    energies: Sequence[float]  # MeV
    spreads: Sequence[float]  # of the energy's logarithm
    skews: Sequence[float]  # of the charge along the track, from its Bragg peak
    saturation_loss: float  # the logarithm falls by this times the saturated share squared

    def __post_init__(self) -> None:
        for name in ("lengths", "energies", "spreads", "skews"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
            if len(getattr(self, name)) != len(self.lengths):
                raise InputError(f"The band {self.name} needs as many {name} as lengths.")


@dataclass(frozen=True)
class Detector:
    name: str  # as in data=<name> and in metric names
    title: str
    radius: float  # of the pad plane, mm
    cell: float  # the length on which tracks differ, mm; the unit of voxel sizes
    typical_charge: float  # of a hit, as read
    aspect: float = 1.0  # a cell's length along z over its width, for the compact encoder
    paper_scale: Sequence[float] = (1.0, 1.0, 1.0, 1.0)  # x, y, z, q into GADGET II's ranges
    bands: Sequence[Band] = ()  # from which a run's calibration is estimated
    typical_gain: float = 1.0  # counts a MeV; it decides where the bands leave two readings
    beam_width: float | None = None  # mm from the z axis at which vertices lie; None is anywhere

    def __post_init__(self) -> None:
        object.__setattr__(self, "paper_scale", tuple(self.paper_scale))
        bands = (Band(**band) if isinstance(band, Mapping) else band for band in self.bands or ())
        object.__setattr__(self, "bands", tuple(bands))
        for name in ("typical_gain", "radius", "cell", "typical_charge", "aspect"):
            check_number(f"detector.{name}", getattr(self, name), least=1e-30)
        if self.beam_width is not None:
            check_number("detector.beam_width", self.beam_width, least=1e-3)

    @staticmethod
    def of(given: "DetectorLike") -> "Detector":
        """From a name in conf/data, or from fields. With such a name, fields may be left out."""
        if isinstance(given, Detector):
            return given
        if not isinstance(given, Mapping):
            check_choice("detector", given, list(known_detectors()))
            given = {"name": given}
        try:
            return Detector(**{**known_detectors().get(given.get("name", ""), {}), **given})
        except TypeError as error:
            raise InputError(
                "A detector has a name, title, radius, cell and typical_charge, and may have an "
                f"aspect, a paper_scale, bands, a typical_gain and a beam_width: {error}."
            ) from error


DetectorLike = str | Mapping[str, Any] | Detector


@cache
def known_detectors() -> dict[str, dict[str, Any]]:
    """The fields of each detector in conf/data."""
    found = {name: read_config("data", name).get("detector") for name in options("data")}
    return {name: of for name, of in found.items() if isinstance(of, dict) and "cell" in of}
