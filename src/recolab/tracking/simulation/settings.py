"""The settings of a simulation with the real ACTS chain, and the call that runs it."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from recolab.errors import InputError
from recolab.settings import check_count, check_number
from recolab.sources.extras import require_extra

if TYPE_CHECKING:
    from recolab.tracking.simulation.detector import Detector
    from recolab.tracking.simulation.stages import Chain

log = logging.getLogger(__name__)

# Gaussian width in mm of each coordinate that pixels, short strips and long strips measure. `odd`
# is the OpenDataDetector's. `coarse` makes up for the GenericDetector's lack of material, which
# would otherwise leave few ambiguities to solve.
RESOLUTIONS = {
    "odd": ([0.015, 0.015], [0.043, 1.2], [0.072]),
    "coarse": ([0.05, 0.1], [0.1, 3.0], [0.15]),
}
SEED_FINDINGS = ("tight", "odd")
TRACK_FINDINGS = ("all", "odd", "loose")
FILES = ("geometry", "digitisation", "seeding")
LARGEST_SEED = 400_000_000  # Pythia gets twice this, and stops at 900 million


@dataclass(frozen=True)
class Simulation:
    """Top-pair events with pile-up, as ACTS simulates, seeds and tracks them.

    `write` makes their CSV files, which takes the `acts` extra.

    Attributes:
        events: The number of events.
        pileup: The number of minimum-bias collisions that are added to each event.
        seed: The random seed of the collisions and of the detector's response.
        resolution: "coarse" has pixels of 50 by 100 µm resolution, and "odd" has the
            OpenDataDetector's 15 µm.
        track_finding: "all" has the cuts of ACTS's ODD example and follows every seed. "odd" also
            skips duplicate seeds. "loose" lets tracks branch and stray, which gives fakes.
        field: In tesla at the origin, along the beam. It is uniform, unless there is a `solenoid`.
        min_pt: The CKF's pT cut in GeV. The seed finder's cut is lowered to this, if need be.
        min_measurements: The fewest hits with which the CKF keeps a track.
        geometry: A file from ACTS's `TrackingGeometryJsonConverter`, or None for its
            GenericDetector. This file and the two below may be compressed.
        strip_radii: The radii in mm at which short strips and long strips begin. The pixels within
            the first make the seeds, unless `seeding` is given.
        digitisation: ACTS's JSON file of what each sensor measures, in place of `resolution`.
        seeding: ACTS's JSON file that selects the layers whose hits make seeds.
        seed_finding: "odd" has the defaults of ACTS's seed finder, as its ODD example does: from
            0.4 GeV, and five seeds for a middle point. "tight" has the cuts of ACTS's own tests:
            from 0.5 GeV, and a third as many seeds. None is "odd" with a `seeding` file, and
            "tight" without.
        solenoid: The radius and the length in mm of a coil that makes the field.
        material_scale: A factor on the thickness of all material in the `geometry` file.
        smearing_scale: A factor on the widths by which the hits are smeared.
    """

    events: int = 12
    pileup: int = 200
    seed: int = 1
    resolution: str = "coarse"
    track_finding: str = "all"
    field: float = 2.0
    min_pt: float = 1.0
    min_measurements: int = 7
    geometry: str | Path | None = None
    strip_radii: Sequence[float] = (200.0, 700.0)
    digitisation: str | Path | None = None
    seeding: str | Path | None = None
    seed_finding: str | None = None
    solenoid: Sequence[float] | None = None
    material_scale: float = 1.0
    smearing_scale: float = 1.0

    def __post_init__(self) -> None:
        limits = {"field": (0.1, 10), "min_pt": (0.2, 100)}
        limits |= dict.fromkeys(("material_scale", "smearing_scale"), (0.1, 10))
        for name, (least, most) in limits.items():
            check_number(f"simulation.{name}", getattr(self, name), least, most)
        check_count("simulation.min_measurements", self.min_measurements, least=3)
        radii, coil = self.strip_radii, self.solenoid
        for name, allowed, valid in [
            ("events", "at least 1", self.events >= 1),
            ("pileup", "from 0 to 1000", 0 <= self.pileup <= 1000),
            ("seed", f"from 1 to {LARGEST_SEED}", 1 <= self.seed <= LARGEST_SEED),
            ("resolution", " or ".join(RESOLUTIONS), self.resolution in RESOLUTIONS),
            ("seed_finding", " or ".join(SEED_FINDINGS), self._seed_finding in SEED_FINDINGS),
            ("track_finding", " or ".join(TRACK_FINDINGS), self.track_finding in TRACK_FINDINGS),
            *((name, "a file", file.is_file()) for name, file in self.files.items()),
            ("strip_radii", "two rising radii", _is_pair(radii) and radii[0] <= radii[1]),
            ("solenoid", "a radius and a length", coil is None or _is_pair(coil)),
            (
                "resolution",
                "left out beside a digitisation file",
                self.digitisation is None or self.resolution == Simulation.resolution,
            ),
            (
                "material_scale",
                "1 without a geometry file",
                self.geometry is not None or self.material_scale == 1,
            ),
        ]:
            if not valid:
                raise InputError(
                    f"simulation.{name} must be {allowed}, not {getattr(self, name)!r}."
                )

    @property
    def files(self) -> dict[str, Path]:
        """The files that are given, by the name of their setting, with `~` expanded."""
        given = {name: getattr(self, name) for name in FILES}
        return {k: Path(str(file)).expanduser() for k, file in given.items() if file is not None}

    @property
    def _seed_finding(self) -> str:
        return self.seed_finding or ("tight" if self.seeding is None else "odd")

    def recipe(self) -> dict[str, Any]:
        """Return the settings as the cache's key, with a hash of each file for its path."""
        hashes = {
            k: hashlib.sha256(file.read_bytes()).hexdigest() for k, file in self.files.items()
        }
        solenoid = None if self.solenoid is None else list(self.solenoid)
        return vars(self) | hashes | {"strip_radii": list(self.strip_radii), "solenoid": solenoid}

    def detector(self, workspace: Path) -> "Detector":
        """Build the detector in ACTS. The argument and the errors are those of `chain`."""
        require_extra("acts", "acts", "pythia8mc")
        from recolab.tracking.simulation.detector import Design, Detector

        design = Design(
            self.files,
            self.field,
            self.solenoid,
            self.strip_radii,
            RESOLUTIONS[self.resolution],
            self.material_scale,
            self.smearing_scale,
        )
        return Detector(design, workspace)

    def chain(self, workspace: Path) -> "Chain":
        """Set up ACTS's Sequencer up to the seeds, for the caller to add track finding to and run.

        Pythia generates the collisions during this call.

        Args:
            workspace: A folder for the generated collisions and ACTS's settings, which must last
                until the Sequencer has run.

        Raises:
            InputError: If the `acts` extra is missing, or a file of the detector cannot be used.
        """
        detector = self.detector(workspace)
        from recolab.tracking.simulation.stages import Chain

        log.info("Simulating %d events with %d pile-up in ACTS", self.events, self.pileup)
        return Chain(
            workspace,
            detector,
            self.events,
            self.pileup,
            self.seed,
            self.min_pt,
            self.min_measurements,
            self._seed_finding,
        )

    def write(self, folder: str | Path) -> None:
        """Simulate the events, and write ACTS's CSV files into `folder`, which is made if need be.

        Each event gets the files `particles_selected`, `seed` and `tracks_ckf`, and the output of
        ACTS's greedy and score-based solvers, `tracks_ambi` and `tracks_ambi_scorebased`.

        Raises:
            InputError: If the folder has events already, or the `acts` extra is missing.
        """
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.glob("event*.csv")):
            raise InputError(f"{folder} has events already, which ACTS would overwrite.")
        with TemporaryDirectory(dir=folder) as workspace:
            chain = self.chain(Path(workspace))
            chain.add_track_finding(self.track_finding)
            chain.add_greedy_solver()
            chain.add_score_based_solver(self.track_finding)
            chain.write_particles(folder)
            chain.write_seeds(folder)
            chain.write_tracks("ckf_tracks", folder, "tracks_ckf")
            chain.write_tracks("ambi_tracks", folder, "tracks_ambi")
            chain.write_tracks("scored_tracks", folder, "tracks_ambi_scorebased")
            chain.sequencer.run()


def _is_pair(sizes: Any) -> bool:
    pair = np.asarray(sizes)
    return pair.shape == (2,) and pair.dtype.kind in "iuf" and bool(pair.min() > 0)
