"""Samples of simulated events with their truth, made once and cached."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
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
from recolab.tpc.simulation.hit_truth import HIT_TRUTH, beam_track, hit_truth, vertex_of
from recolab.tpc.simulation.readout import Readout, happens
from recolab.tpc.simulation.sources import Decays, Source
from recolab.tpc.simulation.transport import Chamber, Track

log = logging.getLogger(__name__)

VISIBLE_PADS = 8  # that a particle must fire to count as a track
JUNK = NOISE, PILE_UP, SPARK = "noise", "pile-up", "spark"  # processes that are of no class
BLOCK = 250  # events that a worker makes at a time
BLOCKS_PER_WORKER = 8  # fewer do not repay its start


@dataclass(frozen=True, eq=False)
class Sample:
    """`truth` has a row an event.

    That holds its `process` and visible `tracks`; its `particles`, `protons` and `alphas`, seen or
    not; their summed `energy` (MeV) and `length` (mm) in the gas, and the second largest of each;
    and its run's `counts_per_mev`, `pedestal` and `z_scale`.

    A simulator with `per_hit` adds each event's `vertex_x`, `vertex_y` and `vertex_z` as read, and
    fills `hits`, which has a row a hit and the columns `HIT_TRUTH`.
    """

    events: Events
    truth: pd.DataFrame
    hits: np.ndarray = field(default_factory=lambda: np.empty((0, len(HIT_TRUTH)), np.float32))

    @property
    def calibration(self) -> Calibration:
        return Calibration(*self.truth[["counts_per_mev", "pedestal", "z_scale"]].to_numpy().T)


@dataclass(frozen=True)
class Simulator:
    source: Source
    chamber: Chamber
    readout: Readout
    events: int
    seed: int
    pileup_share: float = 0.0  # of events that hold the tracks of a second one
    false_share: float = 0.0  # of events that hold no track: noise or a spark has fired the trigger
    beam_share: float = 0.0  # of events in which the beam shows on its way to the vertex
    per_hit: bool = False  # whether each hit's truth is kept

    def run(self) -> Sample:
        """Event i depends on the seed and on i alone."""
        blocks = [
            range(self.events)[first : first + BLOCK] for first in range(0, self.events, BLOCK)
        ]
        workers = max(min(usable_cores(), len(blocks) // BLOCKS_PER_WORKER), 1)
        pool = joblib.Parallel(workers, return_as="generator")
        made = pool(joblib.delayed(self._simulate)(block) for block in blocks)
        clouds, truth, hits = [], [], [np.empty((0, len(HIT_TRUTH)), np.float32)]
        for more_clouds, more_truth, more_hits in progress(made, "Simulating", len(blocks)):
            clouds += more_clouds
            truth += more_truth
            hits += more_hits
        events = Events.from_clouds(clouds, file="simulation")
        return Sample(events, pd.DataFrame(truth), np.concatenate(hits))

    def varied(self, changes: Mapping[str, Any]) -> "Simulator":
        """With other values for some of its settings, and for some of its `readout`'s.

        `further_branches` are added to those of a source of decays.
        """
        settings = dict(changes)
        if (further := settings.pop("further_branches", None)) and isinstance(self.source, Decays):
            settings["source"] = replace(self.source, branches=[*self.source.branches, *further])
        try:
            readout = replace(self.readout, **changes.get("readout", {}))
            return replace(self, **{**settings, "readout": readout})
        except TypeError as error:
            raise InputError(f"A change to the simulation does not fit it: {error}.") from error

    def _simulate(
        self, indices: range
    ) -> tuple[list[np.ndarray], list[dict[str, object]], list[np.ndarray]]:
        clouds, truth, hits = [], list[dict[str, object]](), []
        for index in indices:
            rng = np.random.default_rng([self.seed, index])
            tracks, process = self.source.emit(self.chamber, rng)
            if happens(self.pileup_share, rng):
                tracks, process = tracks + self.source.emit(self.chamber, rng)[0], PILE_UP
            readout = self.readout
            if happens(self.false_share, rng):
                tracks, process, readout = [], NOISE, readout.firing_by_itself(rng)
            beam = beam_track(tracks, self.chamber, rng) if happens(self.beam_share, rng) else []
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
    charges = [track.nucleus.charge for track in tracks]
    energies = sorted([0.0, 0.0, *(float(track.deposits.sum()) for track in tracks)])
    lengths = sorted([0.0, 0.0, *(track.length for track in tracks)])
    return {
        "tracks": int((pads_fired >= VISIBLE_PADS).sum()),
        "particles": len(tracks),
        "protons": charges.count(1),
        "alphas": charges.count(2),
        "energy": sum(energies),
        "second_energy": energies[-2],
        "length": sum(lengths),
        "second_length": lengths[-2],
    }
