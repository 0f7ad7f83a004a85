"""A geometry, its field, how its sensors are read out, and which of them make seeds."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import acts
import numpy as np
from acts import examples
from acts.examples.json import readDigiConfigFromJson
from acts.json import TrackingGeometryJsonConverter

from recolab.errors import InputError
from recolab.sources.compression import UNREADABLE, open_compressed

QUIET = acts.logging.WARNING
_CONTEXT = acts.GeometryContext.dangerouslyDefaultConstruct()
_COILS = 400  # of a solenoid
_MAP_REACH = 1.5  # of a field map, over the furthest sensor; ACTS drops a particle that leaves it
_MAP_BINS = (40, 160)  # in r and z


class Design(NamedTuple):
    """The settings of a `Simulation` that describe its detector, under the same names.

    `resolution` has the widths in mm that the simulation's name for them stands for.
    """

    files: Mapping[str, Path]
    field: float
    solenoid: Sequence[float] | None
    strip_radii: Sequence[float]
    resolution: tuple[list[float], ...]
    material_scale: float
    smearing_scale: float


class Detector:
    """A tracker for ACTS to simulate.

    Each volume holds pixels, short strips or long strips, by the mean radius of its sensors.

    Args:
        design: Describes the detector.
        workspace: A folder for the files that ACTS is to read.

    Attributes:
        geometry: ACTS's tracking geometry.
        tesla: The field at the origin.
        field: ACTS's magnetic field.
        volumes: The ids of the volumes of pixels, of short strips and of long strips.
        pixel_radius: The radius in mm at which the pixels end.
        readout: The sensors as ACTS's digitisation needs them, by their ids.
        digitisation: ACTS's description of what each sensor measures.
        seeding_file: The JSON file that selects the sensors whose hits make seeds.

    Raises:
        InputError: If a file cannot be read or is for another detector, if a sensor is no plane, or
            if there are no pixels.
    """

    def __init__(self, design: Design, workspace: Path) -> None:
        self._design, self._workspace = design, workspace
        self._name = design.files.get("geometry", "ACTS's GenericDetector")
        self.tesla, self.pixel_radius = design.field, design.strip_radii[0]
        if "geometry" not in design.files:
            # The geometry points into the detector without owning it.
            self._owner = examples.GenericDetector(
                logLevel=QUIET, surfaceLogLevel=QUIET, layerLogLevel=QUIET, volumeLogLevel=QUIET
            )
            self.geometry = self._owner.trackingGeometry()
            self.readout = self.geometry.geoIdSurfaceMap()
        else:
            self._read_geometry()
        self._sensors: list[Any] = []
        self.geometry.visitSurfaces(self._sensors.append)
        if any(sensor.type != acts.SurfaceType.Plane for sensor in self._sensors):
            raise InputError(
                f"{self._name} has a sensor that is not a PlaneSurface. Only those are read out."
            )
        x, y, z = np.array([_centre(sensor) for sensor in self._sensors]).reshape(-1, 3).T
        radii = np.hypot(x, y)
        self.volumes = self._sorted_volumes(radii)
        self.field = self._field(radii.max(), np.abs(z).max())
        self.digitisation = self._read_digitisation()
        self.seeding_file = self._select_for_seeding()

    def _read_geometry(self) -> None:
        content = self._content("geometry", scaled={"thickness": self._design.material_scale})
        file, converter = self._write("geometry", content), TrackingGeometryJsonConverter(QUIET)
        try:
            self.geometry, self._owner = (converter.fromFile(_CONTEXT, file) for _ in range(2))
        except (RuntimeError, ValueError, IndexError) as error:
            raise self._unusable("geometry", error) from error
        # Smearing accepts only hits within a sensor's thickness, and a file stores none. On a
        # surface that is not sensitive it has a tolerance of its own, so it gets a second copy.
        self.readout = {k: s for k, s in self._owner.geoIdSurfaceMap().items() if s.isSensitive}
        for sensor in self.readout.values():
            sensor.assignIsSensitive(False)

    def _sorted_volumes(self, radii: np.ndarray) -> tuple[list[int], ...]:
        by_volume = defaultdict(list)
        for sensor, radius in zip(self._sensors, radii, strict=True):
            by_volume[sensor.geometryId.volume].append(radius)
        volumes: tuple[list[int], ...] = ([], [], [])
        for volume in sorted(by_volume):
            kind = np.searchsorted(self._design.strip_radii, np.mean(by_volume[volume]))
            volumes[kind].append(volume)
        if not volumes[0]:
            raise InputError(
                f"{self._name} has no volume of sensors "
                f"within {self.pixel_radius:g} mm of the beam, so nothing would make seeds. Raise "
                "the first of simulation.strip_radii."
            )
        return volumes

    def _field(self, furthest_r: float, furthest_z: float) -> Any:
        strength = self.tesla * acts.UnitConstants.T
        if self._design.solenoid is None:
            return acts.ConstantBField(acts.Vector3(0, 0, strength))
        radius, length = self._design.solenoid
        if radius <= furthest_r:
            raise InputError(
                f"simulation.solenoid has a radius of {radius:g} mm, and must enclose the sensors, "
                f"which reach {furthest_r:.0f} mm."
            )
        r, z = _MAP_REACH * furthest_r, _MAP_REACH * max(furthest_z, length / 2)
        coil = acts.SolenoidBField(radius=radius, length=length, nCoils=_COILS, bMagCenter=strength)
        return acts.solenoidFieldMap((0, r), (-z, z), _MAP_BINS, coil)

    def _read_digitisation(self) -> Any:
        scale = self._design.smearing_scale
        if "digitisation" not in self._design.files:
            content = _smearing(self.volumes, self._design.resolution, scale)
        else:
            content = self._content("digitisation", scaled={"stddev": scale})
        try:
            digitisation = readDigiConfigFromJson(str(self._write("digitisation", content)))
        except (RuntimeError, ValueError, IndexError) as error:
            raise self._unusable("digitisation", error) from error
        self._check_selection("digitisation", content["entries"])
        return digitisation

    def _select_for_seeding(self) -> Path:
        if "seeding" not in self._design.files:
            return self._write("seeding", [{"volume": volume} for volume in self.volumes[0]])
        content = self._content("seeding", scaled={})
        if not isinstance(content, list) or not all(map(_is_geometry_id, content)):
            raise self._unusable("seeding", "it is no list of volumes and layers")
        self._check_selection("seeding", content)
        return self._write("seeding", content)

    def _check_selection(self, setting: str, entries: list[dict[str, Any]]) -> None:
        """Refuse a file that selects no sensor, from which ACTS would silently make nothing."""
        ids = {(sensor.geometryId.volume, sensor.geometryId.layer) for sensor in self._sensors}
        if not any(
            entry.get("volume", 0) in (0, volume) and entry.get("layer", 0) in (0, layer)
            for entry in entries
            for volume, layer in ids
        ):
            raise InputError(
                f"{self._design.files[setting]} selects none of the sensors of "
                f"{self._name}, whose volumes are "
                f"{sorted({volume for volume, _ in ids})}. Give the files of one detector."
            )

    def _content(self, setting: str, scaled: dict[str, float]) -> Any:
        """Parse the JSON file that a setting names, with the values of some keys multiplied."""
        met = set()

        def scale(entry: dict[str, Any]) -> dict[str, Any]:
            met.update(keys := entry.keys() & scaled.keys())
            return entry | {key: scaled[key] * entry[key] for key in keys}

        try:
            with open_compressed(self._design.files[setting]) as text:
                content = json.load(text, object_hook=scale)
        except (*UNREADABLE, ValueError, TypeError) as error:
            raise self._unusable(setting, error) from error
        for key, factor in scaled.items():
            if factor != 1 and key not in met:
                raise InputError(f"{self._design.files[setting]} has no {key} to scale.")
        return content

    def _write(self, setting: str, content: Any) -> Path:
        file = self._workspace / f"{setting}.json"
        file.write_text(json.dumps(content), encoding="utf-8")
        return file

    def _unusable(self, setting: str, cause: object) -> InputError:
        kind = {
            "geometry": "a geometry from ACTS's TrackingGeometryJsonConverter",
            "digitisation": "a digitisation file of ACTS",
            "seeding": "a selection of layers for ACTS's seeding",
        }[setting]
        return InputError(f"{self._design.files[setting]} is cut off, or is not {kind}: {cause}")


def _is_geometry_id(entry: Any) -> bool:
    """ACTS would take a misspelt part of an id for one that matches everything."""
    parts = {"volume", "boundary", "layer", "approach", "sensitive", "extra"}
    return isinstance(entry, dict) and entry.keys() <= parts


def _centre(sensor: Any) -> list[float]:
    centre = sensor.center(_CONTEXT)
    return [centre[axis] for axis in range(3)]


def _smearing(
    volumes: tuple[list[int], ...], widths: tuple[list[float], ...], scale: float
) -> dict[str, Any]:
    """Describe a readout that smears each coordinate by a Gaussian, as ACTS's JSON file does."""
    gauss = {"type": "Gauss", "mean": 0.0}
    entries = [
        {
            "volume": volume,
            "value": {
                "smearing": [gauss | {"index": n, "stddev": scale * w} for n, w in enumerate(own)]
            },
        }
        for of_kind, own in zip(volumes, widths, strict=True)
        for volume in of_kind
    ]
    header = {"format-version": 0, "value-identifier": "digitization-configuration"}
    return {"acts-geometry-hierarchy-map": header, "entries": entries}
