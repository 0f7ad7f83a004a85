"""A geometry, its field, and what each of its volumes measures."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import acts
import numpy as np
from acts import examples
from acts.json import TrackingGeometryJsonConverter

from recolab.errors import InputError

QUIET = acts.logging.WARNING
_HALF_SENSOR = 5000.0  # mm, more than any has


class Detector:
    """A tracker for ACTS to simulate: its geometry, its field, and what its sensors measure.

    Each volume holds pixels, short strips or long strips, by the mean radius of its sensors.

    Args:
        file: A file from ACTS's `TrackingGeometryJsonConverter`, or None for its GenericDetector.
        tesla: The field, which is uniform and along the beam.
        strip_radii: The radii in mm at which short strips and long strips begin.
        resolution: For the three kinds of sensor, the resolution in mm of each measured coordinate.

    Attributes:
        geometry: ACTS's tracking geometry.
        field: ACTS's magnetic field.
        volumes: The ids of the volumes of pixels, of short strips and of long strips.

    Raises:
        InputError: If the file cannot be read, has a sensor that is no plane, or has no pixels.
    """

    def __init__(
        self,
        file: Path | None,
        tesla: float,
        strip_radii: Sequence[float],
        resolution: Sequence[Sequence[float]],
    ) -> None:
        context = acts.GeometryContext.dangerouslyDefaultConstruct()
        # A file's sensors have no thickness, and ACTS's smearing then drops all their hits.
        self._response = _smearing if file is None else _cells
        if file is None:
            # The geometry points into the detector without owning it.
            self._owner = examples.GenericDetector(
                logLevel=QUIET, surfaceLogLevel=QUIET, layerLogLevel=QUIET, volumeLogLevel=QUIET
            )
            self.geometry = self._owner.trackingGeometry()
        else:
            self.geometry = _read(file, context)
        self.tesla, self.pixel_radius, self.resolution = tesla, strip_radii[0], resolution
        self.field = acts.ConstantBField(acts.Vector3(0, 0, tesla * acts.UnitConstants.T))

        radii = defaultdict(list)

        def note(sensor: Any) -> None:
            if sensor.type != acts.SurfaceType.Plane:
                raise InputError(
                    f"{file} has a sensor that is not a PlaneSurface. Only those are read out."
                )
            centre = sensor.center(context)
            radii[sensor.geometryId.volume].append(math.hypot(centre[0], centre[1]))

        self.geometry.visitSurfaces(note)
        self.volumes: tuple[list[int], ...] = ([], [], [])
        for volume in sorted(radii):
            self.volumes[np.searchsorted(strip_radii, np.mean(radii[volume]))].append(volume)
        if not self.volumes[0]:
            raise InputError(
                f"{file or 'The GenericDetector'} has no volume of sensors within "
                f"{self.pixel_radius:g} mm of the beam, so nothing would make seeds. Raise the "
                "first of simulation.strip_radii."
            )

    def digitisation(self) -> dict[str, Any]:
        """Describe how each volume is read out, as the content of ACTS's digitisation JSON file."""
        entries = [
            {"volume": volume, "value": self._response(widths)}
            for volumes, widths in zip(self.volumes, self.resolution, strict=True)
            for volume in volumes
        ]
        header = {"format-version": 0, "value-identifier": "digitization-configuration"}
        return {"acts-geometry-hierarchy-map": header, "entries": entries}


def _smearing(widths: Sequence[float]) -> dict[str, Any]:
    """Describe a readout that smears each coordinate by a Gaussian of its width."""
    gauss = {"type": "Gauss", "mean": 0.0}
    return {"smearing": [{**gauss, "index": n, "stddev": width} for n, width in enumerate(widths)]}


def _cells(widths: Sequence[float]) -> dict[str, Any]:
    """Describe a readout in cells that are hit or not, whose pitch gives this resolution."""
    counts = [round(2 * _HALF_SENSOR / (width * math.sqrt(12))) for width in widths]
    even = {"type": "equidistant", "option": "open", "min": -_HALF_SENSOR, "max": _HALF_SENSOR}
    x_bins, y_bins, *_ = [*counts, 1]  # a long strip has one bin along its length
    axes = [{**even, "value": "AxisX", "bins": x_bins}, {**even, "value": "AxisY", "bins": y_bins}]
    readout = {"thickness": 1e-3, "threshold": 0.0, "digital": True}
    indices = list(range(len(widths)))
    return {"geometric": {**readout, "indices": indices, "segmentation": {"binningdata": axes}}}


def _read(file: Path, context: Any) -> Any:
    try:
        return TrackingGeometryJsonConverter(level=QUIET).fromFile(context, file)
    except (RuntimeError, ValueError, IndexError) as error:
        raise InputError(
            f"{file} is cut off, or is not a geometry from ACTS's TrackingGeometryJsonConverter: "
            f"{error}"
        ) from error
