"""Training the track finder."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from recolab.runs.task import Task
from recolab.tpc.track_finding.models.finder import TrackFinder
from recolab.tpc.track_finding.models.layers import Hits
from recolab.tpc.track_finding.models.linking import choose_pairs, nearest_track
from recolab.tpc.track_finding.source import Batch

HALO = 3.0  # cells; noise this near a track should join it, if it is not seen to be noise


class TrackFinding(Task):
    """Learns noise and links from each hit's track and, in a simulation, its path's place too."""

    model: TrackFinder

    def __init__(self, model: TrackFinder, continuing_rate: float = 0.1, **recipe: Any) -> None:
        super().__init__(model, **recipe)
        self.slow_if_pretrained(continuing_rate)

    def training_step(self, batches: list[Batch], index: int) -> torch.Tensor:
        return self._step("train", batches, int(torch.randint(1 << 20, ())))

    def validation_step(self, batches: list[Batch], index: int) -> torch.Tensor:
        return self._step("val", batches, 0)

    def _step(self, stage: str, batches: list[Batch], salt: int) -> torch.Tensor:
        hits = self.model.read_together([(b.points, b.lengths, b.detector) for b in batches])
        parts = [self._losses(batch, own, salt) for batch, own in zip(batches, hits, strict=True)]
        sizes = [len(batch.lengths) for batch in batches]
        losses: dict[str, Any] = {
            name: sum(part[name] * size for part, size in zip(parts, sizes, strict=True))
            / sum(sizes)
            for name in parts[0]
        }
        loss = torch.stack(list(losses.values())).sum()
        named = {f"{stage}/{name}": value for name, value in losses.items()}
        self.log_epoch({f"{stage}/loss": loss, **named}, sum(sizes))
        return loss

    def _losses(self, batch: Batch, hits: Hits, salt: int) -> dict[str, Any]:
        def tensor(array: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(array).to(self.device)

        cell, tracks = batch.detector.cell, batch.truth[:, 0].astype(np.int64)
        events = np.arange(len(batch.lengths)).repeat(batch.lengths)
        # A short track counts for as much in a result as a long one, so its hits weigh more.
        _, group, sizes = np.unique(
            events << 32 | tracks + 1, return_inverse=True, return_counts=True
        )
        weights = np.where(tracks < 0, 1, (60 / sizes[group].clip(8)) ** 0.5).astype(np.float32)
        odds = hits.on_track[:, 0].float()
        noise = _weighted(odds, tensor(tracks >= 0), tensor(weights))

        kept = np.flatnonzero((tracks >= 0) | (odds > 0).numpy(force=True))
        places = batch.points[kept, :3] / np.float32(cell)
        starts = events[kept].searchsorted(np.arange(len(batch.lengths) + 1))
        owners = nearest_track(places, starts, tracks[kept], HALO)
        pairs = choose_pairs(places, starts, salt, 4)  # a quarter teach as much
        same = (owners[pairs[0]] == owners[pairs[1]]) & (owners[pairs[0]] >= 0)
        first, second = tensor(kept[pairs])
        verdicts = self.model.judge(hits, first, second, batch.detector)[:, 0].float()
        links = _weighted(verdicts, tensor(same), tensor(weights[kept[pairs]].prod(axis=0) ** 0.5))

        known = np.flatnonzero(np.isfinite(batch.truth[:, 1]))
        path, rows = tensor(batch.truth[known, 1:7]), tensor(known)
        miss = (hits.centre[rows] - tensor(batch.points[known, :3]) - path[:, :3]) / cell
        true = path[:, 3:]
        tilt = hits.axis[rows] - true[:, [0, 1, 2, 0, 0, 1]] * true[:, [0, 1, 2, 1, 2, 2]]
        squares = [error.square().sum(dim=1) for error in (miss, tilt, hits.flight[rows] - true)]
        errors = torch.stack([(squares[0] + 1e-3).sqrt(), (squares[1] + 1e-3).sqrt(), squares[2]])
        centre, axis, flight = errors @ tensor(weights[known]) / max(weights[known].sum(), 1)
        return {
            "noise": 1.5 * noise,
            "links": 2.5 * links,
            "centre": centre,
            "axis": axis,
            "flight": 0.2 * flight,
        }


def _weighted(odds: torch.Tensor, truth: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    total = functional.binary_cross_entropy_with_logits(
        odds, truth.float(), weights, reduction="sum"
    )
    return total / weights.sum().clamp(min=1)
