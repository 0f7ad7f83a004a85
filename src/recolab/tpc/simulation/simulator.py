"""Samples of simulated events with their truth, made once and cached."""

import hashlib
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from recolab.cores import usable_cores
from recolab.errors import InputError
from recolab.progress import progress
from recolab.sources.cache import cached_folder
from recolab.tpc.data.calibration import Calibration
from recolab.tpc.data.events import Events
from recolab.tpc.simulation.draws import Span, draw, happens
from recolab.tpc.simulation.hit_truth import HIT_TRUTH, beam_track, hit_truth, vertex_of
from recolab.tpc.simulation.readout import Readout
from recolab.tpc.simulation.sources import Decays, Source
from recolab.tpc.simulation.transport import Chamber, Track

log = logging.getLogger(__name__)

VISIBLE_PADS = 8  # the fewest hits that a particle needs to count as a track
JUNK = NOISE, PILE_UP, SPARK = "noise", "pile-up", "spark"  # processes that are of no class
BLOCK = 250  # events that a worker makes at a time
SECONDS_PER_WORKER = 1.5  # with less to do, starting a worker costs more time than it saves

# Some events' hits, their rows of `Sample.truth`, and any truth of their hits.
_Block = tuple[list[np.ndarray], list[dict[str, object]], list[np.ndarray]]


@dataclass(frozen=True, eq=False)
class Sample:
    """Simulated events with their truth.

    Attributes:
        events: The events' hits, uncalibrated and with no detector attached. Some events may have
            no hits.
        truth: A row for each event. It has the event's `process`, which is the source's name for it
            or one of `JUNK`; its number of visible `tracks`, which have at least 8 hits; its
            numbers of `particles`, `protons` and `alphas`, seen or not; their summed `energy` (MeV)
            and `length` (mm) in the gas; the second largest of each, as `second_energy` and
            `second_length`; and the `counts_per_mev`, `pedestal` and `z_scale` that it drew. With
            `per_hit`, it also has `vertex_x`, `vertex_y` and `vertex_z`, in mm as read.
        hits: (hits, 7) each hit's truth as `hit_truth` gives it, row for row with `events.points`.
            It has no rows unless the simulator has `per_hit`.
    """

    events: Events
    truth: pd.DataFrame
    hits: np.ndarray = field(default_factory=lambda: np.empty((0, len(HIT_TRUTH)), np.float32))

    @property
    def calibration(self) -> Calibration:
        """The true calibration, with one value for each event."""
        return Calibration(*self.truth[["counts_per_mev", "pedestal", "z_scale"]].to_numpy().T)


@dataclass(frozen=True)
class Simulator:
    """The settings of a simulated sample, which `run` or `cached` makes.

    Attributes:
        source: What emits the particles of each event.
        chamber: The gas and the field through which they fly.
        readout: What turns their tracks into hits.
        events: The number of events.
        seed: Fixes the events. Event i depends on the seed and on i, and not on the other events.
        pileup_share: The share of events that also hold the tracks of a second one.
        false_share: The share of events with no track, which noise or a spark has triggered.
        beam_share: The share of events in which the beam leaves charge on its way to the vertex.
            Its hits count as noise.
        tilt: The angle in degrees by which the beam and the field are tilted from z towards x,
            about the beam's entrance at the origin. A tilted beam counts as a track, since nothing
            in its own hits tells it from one.
        per_hit: Whether each hit's truth and each event's vertex are kept. It changes no event.
    """

    source: Source
    chamber: Chamber
    readout: Readout
    events: int
    seed: int
    pileup_share: float = 0.0
    false_share: float = 0.0
    beam_share: float = 0.0
    tilt: Span = 0.0
    per_hit: bool = False

    def run(self) -> Sample:
        """Simulate the sample, on several cores if it is large. The cache is not used."""
        indices = range(self.events)
        blocks = [indices[first : first + BLOCK] for first in indices[::BLOCK]]
        made = self._simulate_all(blocks) if blocks else ()
        clouds, truth, hits = [], [], [np.empty((0, len(HIT_TRUTH)), np.float32)]
        for more_clouds, more_truth, more_hits in progress(made, "Simulating", len(blocks)):
            clouds += more_clouds
            truth += more_truth
            hits += more_hits
        events = Events.from_clouds(clouds, file="simulation")
        return Sample(events, pd.DataFrame(truth), np.concatenate(hits))

    def varied(self, changes: Mapping[str, Any]) -> "Simulator":
        """Return a simulator with other values for some settings.

        Args:
            changes: New values, by the setting's name. Under `readout` is a dict of changes to the
                readout. Under `further_branches` are branches to add to a source of `Decays`.

        Raises:
            InputError: If a name is not that of a setting, or another source is given branches.
        """
        settings = dict(changes)
        if further := settings.pop("further_branches", None):
            if not isinstance(self.source, Decays):
                raise InputError(
                    f"further_branches has no effect on a source of {type(self.source).__name__}: "
                    "only Decays has branches. Set data.rough_runs.further_branches=null."
                )
            settings["source"] = replace(self.source, branches=[*self.source.branches, *further])
        try:
            readout = replace(self.readout, **changes.get("readout", {}))
            return replace(self, **{**settings, "readout": readout})
        except TypeError as error:
            raise InputError(f"A change to the simulation does not fit it: {error}.") from error

    def _simulate_all(self, blocks: Sequence[range]) -> Iterator[_Block]:
        """Yield the blocks in order. The time of the first decides how many workers are started."""
        self._simulate(range(1))  # compiles the loops, once for all workers and outside that time
        start = time.thread_time()
        first = self._simulate(blocks[0])
        seconds_left = (time.thread_time() - start) * (len(blocks) - 1)
        yield first
        workers = max(min(usable_cores(), int(seconds_left / SECONDS_PER_WORKER)), 1)
        pool = joblib.Parallel(workers, return_as="generator")
        yield from pool(joblib.delayed(self._simulate)(block) for block in blocks[1:])

    def _simulate(self, indices: range) -> _Block:
        """Simulate the events with these numbers."""
        clouds, truth, hits = [], list[dict[str, object]](), []
        for index in indices:
            rng = np.random.default_rng([self.seed, index])
            tracks, process = self.source.emit(self.chamber, rng)
            if happens(self.pileup_share, rng):
                second_tracks, _ = self.source.emit(self.chamber, rng)
                tracks, process = tracks + second_tracks, PILE_UP
            readout = self.readout
            if happens(self.false_share, rng):
                tracks, process, readout = [], NOISE, readout.with_false_trigger(rng)
            beam = beam_track(tracks, self.chamber, rng) if happens(self.beam_share, rng) else []
            if tilt := draw(self.tilt, rng):
                tracks, beam = [self.chamber.tilted(track, tilt) for track in tracks + beam], []
            reading = readout.read(tracks + beam, self.chamber.length, rng)
            process = SPARK if reading.sparked else process
            clouds.append(reading.hits)
            physics = _describe(tracks, reading.pads_fired[: len(tracks)])
            if self.per_hit:
                hits.append(hit_truth(tracks, reading))
                physics |= vertex_of(tracks, reading)
            truth.append({"process": process, **physics, **reading.calibration})
        return clouds, truth, hits

    def cached(self) -> Sample:
        """Return the sample from the cache, and simulate it first if it is not there.

        A change to any setting, or to the simulation's code, makes a new entry. The cache is in
        `$RECOLAB_CACHE`, or else in the user's cache folder.
        """
        code = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
        recipe = {"settings": repr(self), "code": hashlib.sha256(code).hexdigest()}
        folder = cached_folder("tpc", recipe, self._store)
        with np.load(folder / "events.npz") as stored:
            points, lengths, hits = stored["points"], stored["lengths"], stored["hits"]
        files = np.array(["simulation"] * len(lengths), object)
        events = Events(points, lengths, np.arange(len(lengths)), files)
        return Sample(events, pd.read_parquet(folder / "truth.parquet"), hits)

    def _store(self, folder: Path) -> None:
        log.info("Simulating %d events", self.events)
        sample = self.run()
        points, lengths = sample.events.points, sample.events.lengths
        np.savez(folder / "events.npz", points=points, lengths=lengths, hits=sample.hits)
        sample.truth.to_parquet(folder / "truth.parquet")


def _describe(tracks: Sequence[Track], pads_fired: np.ndarray) -> dict[str, float]:
    """Return the columns of `Sample.truth` that describe the event's particles."""
    charges = [track.nucleus.charge for track in tracks]
    energies = sorted([0.0, 0.0, *(float(track.deposits.sum()) for track in tracks)])
    lengths = sorted([0.0, 0.0, *(track.length for track in tracks)])
    return {
        "tracks": sum(count >= VISIBLE_PADS for count in pads_fired.tolist()),
        "particles": len(tracks),
        "protons": charges.count(1),
        "alphas": charges.count(2),
        "energy": sum(energies),
        "second_energy": energies[-2],
        "length": sum(lengths),
        "second_length": lengths[-2],
    }
