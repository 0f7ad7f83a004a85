"""Sample events from the real ACTS chain, as the CSV files that ACTS writes."""

import logging
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from recolab.errors import InputError
from recolab.runs.results import Results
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
    """Top pairs with `pileup` further collisions, in ACTS's GenericDetector at 2 T."""

    events: int = 12
    pileup: int = 200
    seed: int = 1
    resolution: str = "coarse"
    track_finding: str = "all"

    def __post_init__(self) -> None:
        for name, allowed, valid in [
            ("events", "at least 1", self.events >= 1),
            ("pileup", "from 0 to 1000", 0 <= self.pileup <= 1000),
            ("seed", f"from 1 to {LARGEST_SEED}", 1 <= self.seed <= LARGEST_SEED),
            ("resolution", " or ".join(RESOLUTIONS), self.resolution in RESOLUTIONS),
            ("track_finding", " or ".join(TRACK_FINDINGS), self.track_finding in TRACK_FINDINGS),
        ]:
            if not valid:
                raise InputError(
                    f"simulation.{name} must be {allowed}, not {getattr(self, name)!r}."
                )

    def chain(self, workspace: Path) -> "Chain":
        """ACTS's Sequencer, filled up to the seeds."""
        require_extra("acts", "acts", "pythia8mc")
        from recolab.tracking.simulation.stages import Chain

        log.info("Simulating %d events with %d pile-up in ACTS", self.events, self.pileup)
        return Chain(workspace, self.events, self.pileup, self.seed, RESOLUTIONS[self.resolution])

    def write(self, folder: str | Path) -> None:
        """Each event's particles, seeds, CKF tracks and the survivors of ACTS's greedy solver."""
        folder = Path(folder).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.glob("event*.csv")):
            raise InputError(f"{folder} has events already, which ACTS would overwrite.")
        with TemporaryDirectory(dir=folder) as workspace:
            chain = self.chain(Path(workspace))
            chain.add_track_finding(self.track_finding)
            chain.add_greedy_solver()
            chain.write_particles(folder)
            chain.write_seeds(folder)
            chain.write_tracks("ckf_tracks", folder, "tracks_ckf")
            chain.write_tracks("ambi_tracks", folder, "tracks_ambi")
            chain.sequencer.run()


def simulate(data: Any, folder: Path) -> Results:
    settings = data.simulation
    settings.write(folder / "events")
    return Results(
        "Simulation",
        f"{settings.events} top-pair events with {settings.pileup} pile-up collisions, simulated "
        "and reconstructed by ACTS, are in the run folder's `events`. Give that as data.path.",
        {"events": settings.events},
    )
