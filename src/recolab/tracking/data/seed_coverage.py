"""What seeds a filter was trained on, and which seeds of an event are out of that domain.

The checks are on tensors and have no branch on their values, so that the ONNX graph holds them too.

The "wanted pT" is the lowest pT of the tracks that ACTS's combinatorial Kalman filter (CKF) is to
find, and so whose seeds must survive. A "slow" seed or track is one of low pT. "ACTS's writer" is
its CsvTrackWriter, which by default leaves out the tracks below 1 GeV.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
import torch
from torch import Tensor

from recolab.tracking.data.seeds import ETA, POINTS, PT, QUALITY, VERTEX_Z, LabelledSeeds
from recolab.tracking.data.tracks import WRITER_PT_MIN

TOLERANCE = 0.03  # within which two fields, two pT thresholds or two ranges count as the same
# Three close points give a rough pT: a particle's best estimate stays within this factor.
PT_SCATTER = 1.3
# Shares of an event's seeds. A few lie outside any finite training; with many, nothing holds.
FEW_STRAYS, MANY_STRAYS = 0.005, 0.3

_GEV_PER_TESLA_MM = 0.299792458e-3
_CELL_R, _CELL_Z = 2.0, 10.0  # mm
_R_CELLS, _Z_CELLS = 1000, 10_000  # the last takes all that lies beyond


@dataclass(frozen=True)
class SeedCoverage:
    """A summary of the seeds that a filter was trained on, which its checkpoint stores.

    Attributes:
        fields: The lowest and the highest magnetic field among the events, in tesla.
        lowest_pt: The lowest pT of the tracks that gave the labels, in GeV. With `writer_cut`, only
            the files that may have been cut count.
        writer_cut: Whether ACTS's writer may have cut any of the track files, so that the labels of
            slow seeds could not be trusted. `have_labels` says which seeds those are.
        cells: The numbers of the cells, 2 mm in r by 10 mm in |z|, that held a space point.
        ranges: (2, 3), the least and then the greatest value of |eta|, |vertexZ| (mm) and quality.
        highest_pt: The highest among the events' lowest track pT, in GeV. It is not the highest pT
            of a track, but the upper end of the wanted pT in the training events.
        seeder_pt: The seed finder's pT cut in GeV, as `seeder_cut` infers it. It is the lowest
            among the events whose tracks reach down to `lowest_pt`.
    """

    fields: list[float]
    lowest_pt: float
    writer_cut: bool
    cells: list[int]
    ranges: list[list[float]]
    highest_pt: float = np.inf
    seeder_pt: float = 0.0

    @classmethod
    def of(cls, events: Iterable[LabelledSeeds]) -> Self | None:
        """Summarise the events that have tracks. If there are none, return None."""
        edges, fields, seeder_pts, extremes, cells = [], [], [], list[Tensor](), set()
        for event in events:
            if np.isfinite(event.edge.lowest):
                rows = torch.tensor(event.features)
                edges.append(event.edge)
                fields.append(float(magnetic_field(rows)))
                seeder_pts.append(float(seeder_cut(rows)))
                extremes += _scalars(rows).aminmax(dim=0)
                cells.update(_cells(rows).unique().tolist())
        if not edges:
            return None
        cut_by_writer = [edge for edge in edges if edge.is_writers]
        lowest_pt = min(edge.lowest for edge in cut_by_writer or edges)
        # Without a given cut, a graph assumes the chain of these events, and so their seed finder.
        is_lowest = [is_covered(lowest_pt, edge.lowest) for edge in edges]
        return cls(
            fields=[min(fields), max(fields)],
            lowest_pt=lowest_pt,
            writer_cut=bool(cut_by_writer),
            cells=sorted(cells),
            ranges=[end.tolist() for end in torch.stack(extremes).aminmax(dim=0)],
            highest_pt=max(edge.lowest for edge in edges),
            seeder_pt=min(compress(seeder_pts, is_lowest)),
        )

    def wanted_pt(self, rows: Tensor, own_chain: bool = False) -> Tensor:
        """Estimate the wanted pT, for when neither the user nor a track file gives it.

        It is `lowest_pt`, unless the event has slower seeds. Then a seed's wanted pT is its own pT
        or the event's `seeder_cut`, whichever is lower. It never exceeds `lowest_pt`, since an
        event may lack slow particles by chance.

        Args:
            rows: One event's seeds, (seeds, 14), and at least one.
            own_chain: Whether to assume the cuts of the training's reconstruction chain, so that
                only seeds below `seeder_pt` count as slower. Otherwise, or with `writer_cut`, all
                seeds below `lowest_pt` do, since the same seeds can feed a CKF that cuts at 1 GeV
                and one that does not. The exported ONNX graph passes True.

        Returns:
            The threshold for each seed in GeV, (seeds,).
        """
        usual = self.seeder_pt if own_chain and not self.writer_cut else self.lowest_pt
        slowest = torch.minimum(rows[:, PT], seeder_cut(rows))
        is_slow = slowest < usual * (1 - TOLERANCE)
        return torch.where(is_slow, slowest.clamp(max=self.lowest_pt), self.lowest_pt)

    def out_of_domain(self, rows: Tensor, wanted: Tensor, near_cells: Tensor) -> dict[str, Tensor]:
        """Find the seeds of one event that are unlike the training, by cause.

        A filter keeps these seeds, since it cannot judge them.

        Args:
            rows: The event's seeds, (seeds, 14), and at least one.
            wanted: The lowest wanted track pT in GeV, one number or one for each seed.
            near_cells: The table that the method `near_cells` gives.

        Returns:
            A boolean mask of the seeds for each of three causes. "field" has all seeds if the field
            is over 3% outside the training's range. "detector" has the seeds with a space point,
            eta, vertexZ or quality outside the training's if they are over 0.5% of the event, and
            all seeds if they are over 30%. "low_pt" has the seeds that may lead to a wanted track
            which is slower than any that the filter learnt from.
        """
        field, (least, most) = magnetic_field(rows), self.fields
        usual_field = (field >= least * (1 - TOLERANCE)) & (field <= most * (1 + TOLERANCE))

        scalars, (low, high) = _scalars(rows), rows.new_tensor(self.ranges)
        slack = TOLERANCE * (high - low)
        places = _cells(rows).clamp(max=len(near_cells) - 1)
        outside = [scalars < low - slack, scalars > high + slack, ~near_cells[places]]
        strays = torch.cat(outside, dim=1).float().sum(dim=1) > 0
        share = strays.float().mean()

        pt = rows[:, PT]
        unlearnt = wanted < self.lowest_pt * (1 - TOLERANCE)
        return {
            "field": (~usual_field).expand_as(pt),
            "detector": (strays & (share > FEW_STRAYS)) | (share > MANY_STRAYS),
            "low_pt": unlearnt & (pt >= wanted / PT_SCATTER) & (pt < self.lowest_pt * PT_SCATTER),
        }

    def near_cells(self) -> Tensor:
        """Make a table, by cell number, of whether that cell or a neighbour held a space point.

        Its last entry is false, and stands for all higher numbers too.
        """
        steps_to_neighbours = np.add.outer([-_Z_CELLS, 0, _Z_CELLS], [-1, 0, 1])
        near = np.add.outer(self.cells, steps_to_neighbours)
        table = np.zeros(near.max() + 2, bool)
        table[near[near >= 0]] = True
        return torch.from_numpy(table)

    def explain(self, cause: str, rows: Tensor) -> str:
        """Say what a cause from `out_of_domain` means for an event's seeds `rows`, and what to do.

        The words complete the warning "The filter keeps seeds that it cannot judge: ...".
        """
        fields = " to ".join(dict.fromkeys(f"{field:.1f}" for field in self.fields))
        return {
            "field": f"their field is {magnetic_field(rows):.2f} T, and it was trained at {fields} "
            "T. Train a filter on this chain",
            "detector": "they have a space point, eta, vertexZ or quality that its training never "
            "had, as with another geometry or seeder. Train a filter on this chain",
            "low_pt": f"it learnt from tracks above {self.lowest_pt:.2f} GeV, and the chain may "
            "want slower ones. If it does, train a filter on it, with CsvTrackWriter(ptMin=0). If "
            f"not, set model.min_pt={self.lowest_pt:.2g} (in Python, min_pt=) for the full gain",
        }[cause]


def is_covered(wanted: float, lowest_pt: float) -> bool:
    """Return whether the pT `wanted` passes a cut at `lowest_pt`, or misses it by at most 3%."""
    return wanted >= lowest_pt * (1 - TOLERANCE)


def have_labels(event: LabelledSeeds, min_pt: float | None) -> np.ndarray:
    """Find the seeds whose labels can be trusted, as a boolean mask.

    A seed without a track in the file counts as useless. That is wrong for a slow seed if ACTS's
    writer may have left its track out, so in such an event only the seeds with at least 1.3 times
    the lowest track pT are trusted.

    Args:
        event: The event's seeds with their truth.
        min_pt: The CKF's pT cut in GeV, if it is known. If that is no lower than the writer's
            default of 1 GeV, no track is missing and all seeds count.
    """
    if not event.edge.is_writers or (min_pt is not None and is_covered(min_pt, WRITER_PT_MIN)):
        return np.ones(len(event.features), bool)
    return event.features[:, PT] >= event.edge.lowest * PT_SCATTER


def magnetic_field(rows: Tensor) -> Tensor:
    """Infer the field in tesla from one event's seeds, (seeds, 14), as the median over the seeds.

    ACTS estimates a seed's pT from the field and the circle through the three points, so pT and
    that circle give the field back.
    """
    bottom, middle, top = rows[:, POINTS].reshape(-1, 3, 3)[:, :, :2].unbind(1)
    inner, outer, span = middle - bottom, top - middle, top - bottom
    a, b, c = ((side * side).sum(dim=1).sqrt() for side in (inner, outer, span))
    area = (inner[:, 0] * outer[:, 1] - inner[:, 1] * outer[:, 0]).abs() / 2
    curvature = 4 * area / (a * b * c).clamp(min=1e-9)
    return _quantile(rows[:, PT] * curvature, 2) / _GEV_PER_TESLA_MM


def seeder_cut(rows: Tensor) -> Tensor:
    """Infer the seeder's `minPt` in GeV from one event's seeds, (seeds, 14).

    This is the first percentile of their pT, since a few estimates fall below the seeder's cut.
    """
    return _quantile(rows[:, PT], 100)


def _quantile(values: Tensor, parts: int) -> Tensor:
    """Find the value below which 1/`parts` of the values lie, in a way that ONNX can hold."""
    place = torch.ones_like(values, dtype=torch.long).sum(dim=0, keepdim=True) // parts
    return values.sort()[0].gather(0, place)[0]


def _cells(rows: Tensor) -> Tensor:
    """Number the cell of each space point, which gives (seeds, 3)."""
    x, y, z = rows[:, POINTS].reshape(-1, 3, 3).unbind(2)
    r = ((x * x + y * y).sqrt() / _CELL_R).clamp(max=_R_CELLS - 1)
    return r.long() * _Z_CELLS + (z.abs() / _CELL_Z).clamp(max=_Z_CELLS - 1).long()


def _scalars(rows: Tensor) -> Tensor:
    """Pick the columns that `SeedCoverage.ranges` describes."""
    return torch.stack([rows[:, ETA].abs(), rows[:, VERTEX_Z].abs(), rows[:, QUALITY]], dim=1)
