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
    from recolab.tracking.simulation.stages import Chain

log = logging.getLogger(__name__)

# Gaussian width in mm of each coordinate that pixels, short strips and long strips measure. `odd`
# is the OpenDataDetector's. `coarse` makes up for the GenericDetector's lack of material, which
# would otherwise leave few ambiguities to solve.
RESOLUTIONS = {
    "odd": ([0.015, 0.015], [0.043, 1.2], [0.072]),
    "coarse": ([0.05, 0.1], [0.1, 3.0], [0.15]),
}
TRACK_FINDINGS = ("all", "odd", "loose")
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
        field: In tesla, uniform and along the beam.
        min_pt: The CKF's pT cut in GeV. The seed finder's cut is the lower of this and 0.5 GeV.
        min_measurements: The fewest hits with which the CKF keeps a track.
        geometry: A file from ACTS's `TrackingGeometryJsonConverter`, or None for its
            GenericDetector.
        strip_radii: The radii in mm at which short strips and long strips begin. The pixels within
            the first make the seeds.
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

    def __post_init__(self) -> None:
        for name, least, most in [("field", 0.1, 10), ("min_pt", 0.2, 100)]:
            check_number(f"simulation.{name}", getattr(self, name), least, most)
        check_count("simulation.min_measurements", self.min_measurements, least=3)
        radii, file = self.strip_radii, self.geometry_file
        for name, allowed, valid in [
            ("events", "at least 1", self.events >= 1),
            ("pileup", "from 0 to 1000", 0 <= self.pileup <= 1000),
            ("seed", f"from 1 to {LARGEST_SEED}", 1 <= self.seed <= LARGEST_SEED),
            ("resolution", " or ".join(RESOLUTIONS), self.resolution in RESOLUTIONS),
            ("track_finding", " or ".join(TRACK_FINDINGS), self.track_finding in TRACK_FINDINGS),
            ("geometry", "a file", file is None or file.is_file()),
            (
                "strip_radii",
                "two rising radii",
                np.shape(radii) == (2,) and 0 < radii[0] <= radii[1],
            ),
        ]:
            if not valid:
                raise InputError(
                    f"simulation.{name} must be {allowed}, not {getattr(self, name)!r}."
                )

    @property
    def geometry_file(self) -> Path | None:
        """The path of `geometry`, with `~` expanded, or None."""
        return None if self.geometry is None else Path(str(self.geometry)).expanduser()

    def recipe(self) -> dict[str, Any]:
        """Return the settings as the cache's key, with a hash of the geometry file for its path."""
        file = self.geometry_file
        digest = None if file is None else hashlib.sha256(file.read_bytes()).hexdigest()
        return vars(self) | {"geometry": digest, "strip_radii": list(self.strip_radii)}

    def chain(self, workspace: Path) -> "Chain":
        """Set up ACTS's Sequencer up to the seeds, for the caller to add track finding to and run.

        Pythia generates the collisions during this call.

        Args:
            workspace: A folder for the generated collisions and ACTS's settings, which must last
                until the Sequencer has run.

        Raises:
            InputError: If the `acts` extra is missing, or the geometry cannot be used.
        """
        require_extra("acts", "acts", "pythia8mc")
        from recolab.tracking.simulation.detector import Detector
        from recolab.tracking.simulation.stages import Chain

        detector = Detector(
            self.geometry_file, self.field, self.strip_radii, RESOLUTIONS[self.resolution]
        )
        log.info("Simulating %d events with %d pile-up in ACTS", self.events, self.pileup)
        return Chain(
            workspace,
            detector,
            self.events,
            self.pileup,
            self.seed,
            self.min_pt,
            self.min_measurements,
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
