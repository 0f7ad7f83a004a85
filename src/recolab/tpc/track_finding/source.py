"""Events with each hit's true track: from the simulation, or from a table's `track` column."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from typing_extensions import override

from recolab.errors import InputError
from recolab.tpc.data.events import Events
from recolab.tpc.readers.track_column import read_tracks
from recolab.tpc.simulation import Simulator
from recolab.tpc.simulation.hit_truth import HIT_TRUTH
from recolab.tpc.source import TpcSource


class TpcTrackSource(TpcSource):
    """A `TpcSource` that also knows the true track of every hit. It takes the same arguments.

    The simulation records each hit's truth. A user's files need it only for training and
    evaluation, and must then be hit tables with a column `track`. Tracks need no calibration, so
    none is estimated.
    """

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
        """Return the events in chunks, without estimating a calibration."""
        return iter([self.events]) if self.is_simulated else self._read()

    @override
    def _simulator(self) -> Simulator:
        return replace(super()._simulator(), per_hit=True)
