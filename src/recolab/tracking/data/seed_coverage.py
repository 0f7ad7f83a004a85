"""What seeds a filter was trained on, and which of an event's it therefore cannot judge.

The checks are on tensors and have no branch on their values, so that the ONNX graph holds them too.
"""

from collections.abc import Iterable
from dataclasses import dataclass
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
    fields: list[float]  # T: the lowest and highest of the events'
    lowest_pt: float  # GeV, of the tracks that gave the labels
    writer_cut: bool  # whether seeds below the lowest were left out, for want of labels
    cells: list[int]  # in r and |z|, that held a space point
    ranges: list[list[float]]  # the least and the greatest |eta|, |vertexZ| and quality
    highest_pt: float = np.inf  # GeV, the highest of the events' lowest track pT
    seeder_pt: float = 0.0  # GeV, where the seeds' estimates ended

    @classmethod
    def of(cls, events: Iterable[LabelledSeeds]) -> Self | None:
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
        cut = [edge for edge in edges if edge.is_writers]
        return cls(
            [min(fields), max(fields)],
            min(edge.lowest for edge in cut or edges),
            bool(cut),
            sorted(cells),
            [end.tolist() for end in torch.stack(extremes).aminmax(dim=0)],
            max(edge.lowest for edge in edges),
            min(seeder_pts),
        )

    def wanted_pt(self, rows: Tensor, own_chain: bool = False) -> Tensor:
        """The lowest track pT to serve, where nobody has said it.

        It is the training's lowest. An event may lack slow particles by chance, so its seeds can
        only lower that: a slow seed does so for itself, and 1% of slow seeds do so for all.

        Args:
            rows: One event's seeds, (seeds, 14), and at least one.
            own_chain: Whether to assume the training's chain until a seed is slower than those
                of its seeder. Otherwise any seed below the training's tracks counts as slow,
                since the same seeds serve a CKF that cuts at 1 GeV and one that does not.

        Returns:
            The threshold for each seed in GeV, (seeds,).
        """
        usual = self.seeder_pt if own_chain and not self.writer_cut else self.lowest_pt
        slowest = torch.minimum(rows[:, PT], seeder_cut(rows))
        is_slow = slowest < usual * (1 - TOLERANCE)
        return torch.where(is_slow, slowest.clamp(max=self.lowest_pt), self.lowest_pt)

    def out_of_domain(self, rows: Tensor, wanted: Tensor, near_cells: Tensor) -> dict[str, Tensor]:
        """From each cause to the seeds that it keeps from being judged. `rows` is not empty."""
        field, (least, most) = magnetic_field(rows), self.fields
        usual_field = (field >= least * (1 - TOLERANCE)) & (field <= most * (1 + TOLERANCE))

        scalars, (low, high) = _scalars(rows), rows.new_tensor(self.ranges)
        slack = TOLERANCE * (high - low)
        places = _cells(rows).clamp(max=len(near_cells) - 1)
        outside = [scalars < low - slack, scalars > high + slack, ~near_cells[places]]
        strays = torch.cat(outside, dim=1).float().sum(dim=1) > 0
        share = strays.float().mean()

        pt, unlearnt = rows[:, PT], wanted < self.lowest_pt * (1 - TOLERANCE)
        return {
            "field": (~usual_field).expand_as(pt),
            "detector": (strays & (share > FEW_STRAYS)) | (share > MANY_STRAYS),
            "low_pt": unlearnt & (pt >= wanted / PT_SCATTER) & (pt < self.lowest_pt * PT_SCATTER),
        }

    def near_cells(self) -> Tensor:
        """For each cell, whether it or a neighbour held a space point. The last stands for more."""
        near = np.add.outer(self.cells, np.add.outer([-_Z_CELLS, 0, _Z_CELLS], [-1, 0, 1]))
        table = np.zeros(near.max() + 2, bool)
        table[near[near >= 0]] = True
        return torch.from_numpy(table)

    def explain(self, cause: str, rows: Tensor) -> str:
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
    return wanted >= lowest_pt * (1 - TOLERANCE)


def have_labels(event: LabelledSeeds, min_pt: float | None) -> np.ndarray:
    """A seed without a track in the file is useless, unless the writer may have left that out."""
    if not event.edge.is_writers or (min_pt is not None and is_covered(min_pt, WRITER_PT_MIN)):
        return np.ones(len(event.features), bool)
    return event.features[:, PT] >= event.edge.lowest * PT_SCATTER


def magnetic_field(rows: Tensor) -> Tensor:
    """In tesla: ACTS estimates pT from the field and the circle through the three points."""
    bottom, middle, top = rows[:, POINTS].reshape(-1, 3, 3)[:, :, :2].unbind(1)
    inner, outer, span = middle - bottom, top - middle, top - bottom
    a, b, c = ((side * side).sum(dim=1).sqrt() for side in (inner, outer, span))
    area = (inner[:, 0] * outer[:, 1] - inner[:, 1] * outer[:, 0]).abs() / 2
    curvature = 4 * area / (a * b * c).clamp(min=1e-9)
    return _quantile(rows[:, PT] * curvature, 2) / _GEV_PER_TESLA_MM


def seeder_cut(rows: Tensor) -> Tensor:
    """In GeV. A few estimates may fall below the seeder's `minPt`."""
    return _quantile(rows[:, PT], 100)


def _quantile(values: Tensor, parts: int) -> Tensor:
    """The value below which one of so many `parts` lies."""
    place = torch.ones_like(values, dtype=torch.long).sum(dim=0, keepdim=True) // parts
    return values.sort()[0].gather(0, place)[0]


def _cells(rows: Tensor) -> Tensor:
    x, y, z = rows[:, POINTS].reshape(-1, 3, 3).unbind(2)
    r = ((x * x + y * y).sqrt() / _CELL_R).clamp(max=_R_CELLS - 1)
    return r.long() * _Z_CELLS + (z.abs() / _CELL_Z).clamp(max=_Z_CELLS - 1).long()


def _scalars(rows: Tensor) -> Tensor:
    return torch.stack([rows[:, ETA].abs(), rows[:, VERTEX_Z].abs(), rows[:, QUALITY]], dim=1)
