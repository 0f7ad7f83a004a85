"""What tracks a solver was trained on, and whether an event's are like them."""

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
MEDIAN_ERRORS = 1.5  # three standard errors of a median's rank, over the root of the tracks
SLACK = 0.05
_LEVELS = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class TrackCoverage:
    quantiles: dict[str, list[float]]  # of each trait of the good tracks, at `_LEVELS`

    @classmethod
    def of(cls, events: Iterable[LabelledTracks]) -> Self | None:
        good = np.concatenate([event.tracks.features[event.findable] for event in events])
        if not len(good):
            return None
        return cls({name: np.quantile(v, _LEVELS).tolist() for name, v in _traits(good).items()})

    def mismatch(self, selected: np.ndarray) -> str:
        """How the features of an event's selected tracks differ from the training's, if they do."""
        if len(selected) < FEW_TRACKS:
            return ""
        # The training's middle half, widened for the median's error.
        half = 0.25 + MEDIAN_ERRORS / np.sqrt(len(selected))
        for name, values in _traits(selected).items():
            low, usual, high = np.interp(
                [0.5 - half, 0.5, 0.5 + half], _LEVELS, self.quantiles[name]
            )
            if not (1 - SLACK) * low <= (median := np.median(values)) <= (1 + SLACK) * high:
                return f"their median {name} is {median:.3g}, and the training's was {usual:.3g}"
        return ""

    @property
    def shortest(self) -> float:
        """Only `min_measurements` below the training's lets shorter tracks through."""
        return min(self.quantiles["number of measurements"][0], ACTS_MIN_MEASUREMENTS)


def count_short(tracks: Tracks, min_measurements: int) -> int:
    return int(np.count_nonzero(tracks.features[:, MEASUREMENTS] < min_measurements))


def check_event(tracks: Tracks, min_measurements: int) -> None:
    if len(tracks) >= FEW_TRACKS:
        check_lengths(count_short(tracks, min_measurements), len(tracks), min_measurements)


def check_lengths(short: int, total: int, min_measurements: int) -> None:
    """Refuse a cut that leaves no track, or that costs most of them without being the user's."""
    if short > total / 2 and (short == total or min_measurements <= ACTS_MIN_MEASUREMENTS):
        raise SettingError(
            f"{short} of {total} tracks have fewer measurements than model.min_measurements="
            f"{min_measurements}, and would be dropped. Lower that setting (in Python, "
            "min_measurements=) to keep them; if they are unwanted, cut them in the CKF."
        )


def _traits(features: np.ndarray) -> dict[str, np.ndarray]:
    """These follow the number of layers, their kind, and how well their errors are known."""
    rows = features.astype(np.float64)
    return {
        "number of measurements": rows[:, MEASUREMENTS],
        "ndf for each measurement": rows[:, NDF] / np.maximum(rows[:, MEASUREMENTS], 1),
        "chi2/ndf": rows[:, REDUCED_CHI2],
    }
