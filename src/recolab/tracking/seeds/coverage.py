"""What seeds a filter was trained on, and which of an event's it therefore cannot judge."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from recolab.tracking.seeds.candidates import (
    ETA,
    POINTS,
    PT,
    QUALITY,
    VERTEX_Z,
    LabelledSeeds,
    Seeds,
    transverse_points,
)
from recolab.tracking.tracks.candidates import WRITER_PT_MIN

TOLERANCE = 0.03  # within which two fields, two pT thresholds or two ranges count as the same
# Three close points give a rough pT: a particle's best estimate stays within this factor.
PT_SCATTER = 1.3
# Shares of an event's seeds. A few lie outside any finite training; with many, nothing holds.
FEW_STRAYS, MANY_STRAYS = 0.005, 0.3

_GEV_PER_TESLA_MM = 0.299792458e-3
_CELL_R, _CELL_Z, _Z_CELLS = 2.0, 10.0, 10_000  # mm, mm, and room for them in a cell's number
_FARTHEST = 9e4  # mm


@dataclass(frozen=True)
class SeedCoverage:
    fields: list[float]  # T: the lowest and highest of the events'
    lowest_pt: float  # GeV, of the tracks that gave the labels
    writer_cut: bool  # whether seeds below that were left out, for want of labels
    cells: list[int]  # in r and |z|, that held a space point
    ranges: list[list[float]]  # the least and the greatest |eta|, |vertexZ| and quality

    @classmethod
    def of(cls, events: Iterable[LabelledSeeds]) -> Self | None:
        known = [event for event in events if np.isfinite(event.edge.lowest)]
        if not known:
            return None
        cut = [event for event in known if event.edge.is_writers]
        fields = [magnetic_field(event.features) for event in known]
        features = np.concatenate([event.features for event in known])
        scalars = _scalars(features)
        return cls(
            [min(fields), max(fields)],
            min(event.edge.lowest for event in cut or known),
            bool(cut),
            np.unique(_cells(features)).tolist(),
            [scalars.min(axis=0).tolist(), scalars.max(axis=0).tolist()],
        )

    def doubts(self, seeds: Seeds, min_pt: float | None) -> dict[str, tuple[np.ndarray, str]]:
        """From a cause to the seeds that it keeps from being judged, and words that explain it."""
        features, everything = seeds.features, np.ones(len(seeds), bool)
        if not len(seeds):
            return {}
        field, (least, most) = magnetic_field(features), self.fields
        if not least * (1 - TOLERANCE) <= field <= most * (1 + TOLERANCE):
            words = f"their field is {field:.2f} T, and it was trained at {most:.2f} T"
            return {"field": (everything, f"{words}. Train a filter on this chain")}
        found = {}
        strays = self._strays(features)
        if (share := strays.mean()) > FEW_STRAYS:
            words = (
                f"{share:.1%} of an event's have a space point, eta, vertexZ or quality that its "
                "training never had, as with another geometry or seeder. Train a filter on it"
            )
            found["detector"] = (everything if share > MANY_STRAYS else strays, words)
        # The same seeds serve a CKF that cuts at 1 GeV and one that does not. Only tracks can tell.
        edge = seeds.edge
        is_told = edge and np.isfinite(edge.lowest) and not (edge.is_writers or self.writer_cut)
        low, high = self.unlearnt_pt(edge.lowest if edge and is_told else 0.0, min_pt)
        if low < high:
            words = (
                f"it learnt from tracks above {self.lowest_pt:.2f} GeV, and the chain may want "
                "slower ones. If it does, train a filter on it, with CsvTrackWriter(ptMin=0). If "
                f"not, set model.min_pt={self.lowest_pt:.2g} (in Python, min_pt=) for the full gain"
            )
            found["low_pt"] = ((low <= features[:, PT]) & (features[:, PT] < high), words)
        return found

    def unlearnt_pt(self, seen: float, stated: float | None) -> tuple[float, float]:
        """The estimates that wanted but unlearnt tracks may have; an empty range if none is."""
        wanted = seen if stated is None else stated
        if is_covered(wanted, self.lowest_pt):
            return 0.0, 0.0
        return wanted / PT_SCATTER, self.lowest_pt * PT_SCATTER

    @cached_property
    def _near_cells(self) -> np.ndarray:
        steps = np.add.outer([-_Z_CELLS, 0, _Z_CELLS], [-1, 0, 1])
        return np.unique(np.add.outer(self.cells, steps))

    def _strays(self, features: np.ndarray) -> np.ndarray:
        (least, most), scalars = np.array(self.ranges), _scalars(features)
        slack = TOLERANCE * (most - least)
        outside = (scalars < least - slack) | (scalars > most + slack)
        return outside.any(axis=1) | ~np.isin(_cells(features), self._near_cells).all(axis=1)


def is_covered(wanted: float, lowest_pt: float) -> bool:
    return wanted >= lowest_pt * (1 - TOLERANCE)


def have_labels(event: LabelledSeeds, min_pt: float | None) -> np.ndarray:
    """A seed without a track in the file is useless, unless the writer may have left that out."""
    if not event.edge.is_writers or (min_pt is not None and is_covered(min_pt, WRITER_PT_MIN)):
        return np.ones(len(event.features), bool)
    return event.features[:, PT] >= event.edge.lowest * PT_SCATTER


def magnetic_field(features: np.ndarray) -> float:
    """In tesla: ACTS estimates pT from the field and the circle through the three points."""
    bottom, middle, top = transverse_points(features)
    inner, outer = middle - bottom, top - middle
    sides = np.maximum(np.abs(inner * outer * (top - bottom)), 1e-9)
    curvature = 2 * np.abs((inner.conj() * outer).imag) / sides
    return float(np.nanmedian(features[:, PT] * curvature) / _GEV_PER_TESLA_MM)


def _cells(features: np.ndarray) -> np.ndarray:
    points = np.nan_to_num(features[:, POINTS]).clip(-_FARTHEST, _FARTHEST)
    r, z = np.hypot(points[:, 0::3], points[:, 1::3]), np.abs(points[:, 2::3])
    return (r / _CELL_R).astype(np.int64) * _Z_CELLS + (z / _CELL_Z).astype(np.int64)


def _scalars(features: np.ndarray) -> np.ndarray:
    return np.column_stack([np.abs(features[:, [ETA, VERTEX_Z]]), features[:, QUALITY]])
