"""Events with each hit's true track: from the simulation, or from a table's `track` column."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from typing_extensions import override

from recolab.errors import InputError
from recolab.tpc.data.calibration import Stretch
from recolab.tpc.data.events import Events
from recolab.tpc.readers.reader import EventSource
from recolab.tpc.readers.track_column import read_tracks
from recolab.tpc.simulation import Simulator
from recolab.tpc.simulation.hit_truth import HIT_TRUTH
from recolab.tpc.source import TpcSource
from recolab.tpc.track_finding.data.setup import Setup, SetupLike


class TpcTrackSource(TpcSource):
    """A `TpcSource` that also knows the true track of every hit.

    The simulation records each hit's truth. A user's files need it only for training and
    evaluation, and must then be hit tables with a column `track`. Of a calibration, tracks need
    only the `z_scale`, and nothing is estimated.

    Args:
        path: As for `TpcSource`.
        setup: A `Setup` or a dict of its values, with which `predict` fits particles and energies.
        **settings: The other arguments of `TpcSource`.
    """

    def __init__(
        self, path: EventSource | None = None, *, setup: SetupLike = None, **settings: Any
    ) -> None:
        super().__init__(path, **settings)
        self.setup = Setup.of(setup)

    @cached_property
    def tracked(self) -> tuple[Events, np.ndarray]:
        """A pair: the events whose tracks are known, and the truth of their hits.

        The truth is (hits, len(HIT_TRUTH)), row for row with the events' points. Its first column
        is the track, counted from 0 in each event, or -1 for noise. The other columns are known
        only in a simulation, and are otherwise NaN.

        Raises:
            InputError: The files have no column `track`, or no event with a usable one.
        """
        if self._input is None:
            return self.events, self.sample.hits
        events, tracks = read_tracks(self._input, self.reader, self.events)
        if not len(tracks):
            raise self.read_log.nothing_usable(self.path)
        truth = np.full((len(tracks), len(HIT_TRUTH)), np.nan, np.float32)
        truth[:, 0] = tracks
        return events, truth

    def unseen(self, seen: np.ndarray, most: int) -> tuple[np.ndarray, Events, np.ndarray]:
        """Choose the first events with hits that a finder was not trained on.

        Args:
            seen: The fingerprints of the events that the finder was trained on.
            most: How many events to choose, at most.

        Returns:
            The chosen events' indices among the events of `tracked`; those events; and (hits,) the
            true track of each of their hits, as a float, with -1 for noise.

        Raises:
            InputError: No such event is left.
        """
        events, truth = self.tracked
        is_new = ~np.isin(events.fingerprints(), seen) & (events.lengths > 0)
        rows = np.flatnonzero(is_new)[:most]
        if not len(rows):
            raise InputError(
                "The finder was trained on all of these events. Give others, or train with a "
                "larger data.test_share."
            )
        return rows, events[rows], truth[events.hits_of(rows), 0]

    @override
    def stream(self) -> Iterator[Events]:
        """Return the events in chunks, with the calibration that was given, and no estimate."""
        if self.is_simulated:
            return iter([self.events])
        if self.calibration.z_scale is None:
            return self._read()
        whole = Stretch(self.calibration)
        return (replace(chunk, stretches=np.full(len(chunk), whole)) for chunk in self._read())

    @override
    def idle_settings(self, command: str, data: object) -> dict[str, str]:
        """Add the set-up, which only `predict` uses, and in `export` the calibration."""
        idle = super().idle_settings(command, data)
        if command != "predict":
            idle["setup"] = "outside `predict`"
        if command == "export":
            idle["calibration"] = "in `export`: the graph takes true mm"
        return idle

    @override
    def _simulator(self) -> Simulator:
        return replace(super()._simulator(), per_hit=True)
