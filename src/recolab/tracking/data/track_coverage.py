"""What tracks a solver was trained on, and whether an event's tracks are out of that domain."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from recolab.sources.reading import SettingError
from recolab.tracking.data.tracks import (
    MEASUREMENTS,
    NDF,
    REDUCED_CHI2,
    LabelledTracks,
    Tracks,
)

FEW_TRACKS = 10  # an event with fewer says little of its chain
ACTS_MIN_MEASUREMENTS = 7
BLOCK_TRACKS = 400  # enough for quartiles, and few enough to come from one chain
MEDIAN_ERRORS = 1.5  # three standard errors of a median's rank, over the root of the tracks
SLACK = 0.05  # relative, by which a median may lie beyond its limits
_LEVELS = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class TrackCoverage:
    """A summary of the good tracks that a solver was trained on, which its checkpoint stores.

    Attributes:
        quantiles: The quantiles, in steps of 5%, of three traits of the tracks: the number of
            measurements, ndf for each measurement, and chi2/ndf. Training may mix detectors,
            so each is the one furthest from the median among blocks of consecutive events.
    """

    quantiles: dict[str, list[float]]

    @classmethod
    def of(cls, events: Iterable[LabelledTracks]) -> Self | None:
        """Summarise the good tracks of these events. If there are none, return None."""
        good = np.concatenate([event.tracks.features[event.findable] for event in events])
        if not len(good):
            return None
        blocks = max(len(good) // BLOCK_TRACKS, 1)
        return cls({name: _outer_quantiles(v, blocks) for name, v in _traits(good).items()})

    def mismatch(self, selected: np.ndarray) -> str:
        """Say how an event's selected tracks differ from the training's, if they do.

        They differ if the median of a trait lies outside the training's middle half, which is
        widened for small events.

        Args:
            selected: The features of the tracks that the solver selected, (tracks, 8).

        Returns:
            A phrase for a warning, which names the first such trait. It is "" if there is none, or
            if there are fewer than ten tracks.
        """
        if len(selected) < FEW_TRACKS:
            return ""
        # The training's middle half, widened for the median's error.
        half = 0.25 + MEDIAN_ERRORS / np.sqrt(len(selected))
        for name, values in _traits(selected).items():
            low, usual, high = np.interp(
                [0.5 - half, 0.5, 0.5 + half], _LEVELS, self.quantiles[name]
            )
            median = np.median(values)
            if not (1 - SLACK) * low <= median <= (1 + SLACK) * high:
                return f"their median {name} is {median:.3g}, and the training's was {usual:.3g}"
        return ""

    @property
    def shortest(self) -> float:
        """The fewest measurements that a track needs before it may be removed as a fake.

        That is the training's fewest, or ACTS's usual cut of 7 if that is lower.
        """
        return min(self.quantiles["number of measurements"][0], ACTS_MIN_MEASUREMENTS)


def count_short(tracks: Tracks, min_measurements: int) -> int:
    """Count the tracks that have fewer than `min_measurements` measurements."""
    return int(np.count_nonzero(tracks.features[:, MEASUREMENTS] < min_measurements))


def check_event(tracks: Tracks, min_measurements: int) -> None:
    """Raise a `SettingError` if `min_measurements` would drop most of this event's tracks.

    The rule is that of `check_lengths`. An event with fewer than ten tracks always passes.
    """
    if len(tracks) >= FEW_TRACKS:
        check_lengths(count_short(tracks, min_measurements), len(tracks), min_measurements)


def check_lengths(short: int, total: int, min_measurements: int) -> None:
    """Refuse a cut on the number of measurements that would drop most of the tracks.

    A cut above ACTS's usual 7 was the user's own choice, and is refused only if it leaves no track.

    Args:
        short: The number of tracks below the cut.
        total: The number of all tracks.
        min_measurements: The cut.

    Raises:
        SettingError: If the cut is refused.
    """
    if short > total / 2 and (short == total or min_measurements <= ACTS_MIN_MEASUREMENTS):
        raise SettingError(
            f"{short} of {total} tracks have fewer measurements than model.min_measurements="
            f"{min_measurements}, and would be dropped. Lower that setting (in Python, "
            "min_measurements=) to keep them; if they are unwanted, cut them in the CKF."
        )


def _outer_quantiles(values: np.ndarray, blocks: int) -> list[float]:
    """Find each block's quantiles, and take the lowest below the median and the highest above."""
    each = np.array([np.quantile(block, _LEVELS) for block in np.array_split(values, blocks)])
    sides = [_LEVELS < 0.5, _LEVELS > 0.5]
    return np.select(sides, [each.min(axis=0), each.max(axis=0)], np.median(values)).tolist()


def _traits(features: np.ndarray) -> dict[str, np.ndarray]:
    """Compute the traits, which follow a detector's layers: their number, kind and errors."""
    rows = features.astype(np.float64)
    return {
        "number of measurements": rows[:, MEASUREMENTS],
        "ndf for each measurement": rows[:, NDF] / np.maximum(rows[:, MEASUREMENTS], 1),
        "chi2/ndf": rows[:, REDUCED_CHI2],
    }
