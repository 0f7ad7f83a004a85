"""What a network and a reader must know of a detector."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from recolab.configs import options, read_config
from recolab.errors import InputError
from recolab.settings import check_choice, check_number


@dataclass(frozen=True)
class Band:
    """Where the stopping tracks of one kind of particle lie in the plane of length and energy.

    It is a table: each sequence has one value for each of `lengths`.

    Attributes:
        name: The particle, such as "proton".
        lengths: Ascending lengths of tracks in mm, measured as `bands.shapes_of` measures them.
        energies: The energy of a track of that length, in MeV.
        spreads: The spread of the logarithm of that energy.
        skews: The skewness of the charge along such a track, which its Bragg peak causes.
        saturation_loss: The logarithm of a track's measured energy falls by this times the square
            of the share of its charge that is in saturated hits.
    """

    name: str
    lengths: Sequence[float]
    energies: Sequence[float]
    spreads: Sequence[float]
    skews: Sequence[float]
    saturation_loss: float

    def __post_init__(self) -> None:
        for name in ("lengths", "energies", "spreads", "skews"):
            object.__setattr__(self, name, tuple(getattr(self, name)))
            if len(getattr(self, name)) != len(self.lengths):
                raise InputError(f"The band {self.name} needs as many {name} as lengths.")


@dataclass(frozen=True)
class Detector:
    """The sizes and units of a TPC, which let one network or reader serve several detectors.

    `Detector.of("attpc")` and `Detector.of("gadget2")` give the two that ship with recolab.

    Attributes:
        name: Its name in `data=<name>` and in the names of metrics.
        title: Its name in reports.
        radius: The radius of the pad plane, in mm.
        cell: The detector's unit of length, in mm: roughly the smallest distance at which tracks
            differ. It is 2.2 for GADGET II and 10 for the AT-TPC. Voxel sizes are given in cells.
        typical_charge: The charge of a typical hit, as read. It is a network's unit of charge.
        aspect: A cell's length along z divided by its width. `LocalInputs`, the central anchor and
            the track finder use it.
        paper_scale: Factors that bring x, y, z and charge into GADGET II's ranges, for
            `PaperInputs`.
        bands: The bands from which a run's gain and pedestal are estimated. With no bands, nothing
            is estimated.
        typical_gain: The usual gain, in ADC counts for each MeV. Where two gains fit the bands, the
            one near this is preferred.
        beam_width: The usual distance of a vertex from the beam's line, in mm; None if events start
            anywhere.
        beam_line: Two points of x, y and z in mm: where the beam enters, and any later point of it.
            With None, the track finder takes the z axis, unless a run's vertices show another line.
    """

    name: str
    title: str
    radius: float
    cell: float
    typical_charge: float
    aspect: float = 1.0
    paper_scale: Sequence[float] = (1.0, 1.0, 1.0, 1.0)
    bands: Sequence[Band] = ()
    typical_gain: float = 1.0
    beam_width: float | None = None
    beam_line: Sequence[Sequence[float]] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "paper_scale", tuple(self.paper_scale))
        bands = (Band(**band) if isinstance(band, Mapping) else band for band in self.bands or ())
        object.__setattr__(self, "bands", tuple(bands))
        for name in ("typical_gain", "radius", "cell", "typical_charge", "aspect"):
            check_number(f"detector.{name}", getattr(self, name), least=1e-30)
        if self.beam_width is not None:
            check_number("detector.beam_width", self.beam_width, least=1e-3)
        if self.beam_line is not None:
            object.__setattr__(self, "beam_line", _two_points(self.beam_line))
            if self.beam_width is None:
                raise InputError("detector.beam_line has no effect without detector.beam_width.")

    @staticmethod
    def of(given: "DetectorLike") -> "Detector":
        """Return the detector that `given` names or describes.

        Args:
            given: A `Detector`; the name of one in conf/data; or a dict of its fields. A dict whose
                `name` is in conf/data need hold only the fields that differ.

        Raises:
            InputError: If the name is unknown, or a field is missing, unknown or out of range.
        """
        if isinstance(given, Detector):
            return given
        if not isinstance(given, Mapping):
            check_choice("detector", given, list(known_detectors()))
            given = {"name": given}
        defaults = known_detectors().get(given.get("name", ""), {})
        try:
            return Detector(**{**defaults, **given})
        except TypeError as error:
            raise InputError(
                "A detector has a name, title, radius, cell and typical_charge, and may have an "
                "aspect, a paper_scale, bands, a typical_gain, a beam_width and a beam_line: "
                f"{error}."
            ) from error


def _two_points(line: Any) -> tuple[tuple[float, ...], ...]:
    with suppress(TypeError, ValueError):
        points = np.array(line, float)
        if points.shape == (2, 3) and np.isfinite(points).all() and points[0, 2] != points[1, 2]:
            return tuple(map(tuple, points.tolist()))
    raise InputError(
        "detector.beam_line is two points at different z, where the beam enters and a later one, "
        f"such as [[0,0,0],[105,0,1000]]; not {line}."
    )


DetectorLike = str | Mapping[str, Any] | Detector


@cache
def known_detectors() -> dict[str, dict[str, Any]]:
    """Return the fields of each detector in conf/data, by the name of its file."""
    detectors = {}
    for name in options("data"):
        fields = read_config("data", name).get("detector")
        if isinstance(fields, dict) and "cell" in fields:  # not every option is of a TPC
            detectors[name] = fields
    return detectors
