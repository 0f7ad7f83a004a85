"""Training the track finder."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional
from typing_extensions import override

from recolab.runs.task import Task
from recolab.tpc.track_finding.models.finder import TrackFinder
from recolab.tpc.track_finding.models.layers import Hits
from recolab.tpc.track_finding.models.linking import choose_pairs, nearest_track
from recolab.tpc.track_finding.training.datamodule import Batch

HALO = 3.0  # cells; in the loss of pairs, noise this near a track counts as part of the track


class TrackFinding(Task):
    """The LightningModule that trains a `TrackFinder` on the batches of a `TrackFindingData`.

    Each hit's true track teaches which hits are noise, and which pairs share a track. A simulation
    also teaches the place and the direction of the particle's path beside each hit. The loss is the
    sum of the parts that are logged as `noise`, `links`, `centre`, `axis` and `flight`, each under
    `train/` and `val/` and with its weight already applied.

    Args:
        model: The finder to train.
        continuing_rate: The factor on the learning rate if the model is `pretrained`.
        **recipe: The `optimizer`, `scheduler`, `seed` and `pretrained` of `Task`.
    """

    model: TrackFinder
    prepares_ahead = True

    def __init__(self, model: TrackFinder, continuing_rate: float = 0.1, **recipe: Any) -> None:
        super().__init__(model, **recipe)
        self.slow_if_pretrained(continuing_rate)

    @override
    def training_step(self, batches: list[Batch], index: int) -> torch.Tensor:
        """Log and return the loss, with pairs of hits that are drawn anew at each step."""
        return self._step("train", batches, int(torch.randint(1 << 20, ())))

    @override
    def validation_step(self, batches: list[Batch], index: int) -> torch.Tensor:
        """Log and return the loss, with a fixed seed for the choice of pairs of hits."""
        return self._step("val", batches, 0)

    def _step(self, stage: str, batches: list[Batch], salt: int) -> torch.Tensor:
        """Log and return the loss of one batch, which comes as a `Batch` for each detector."""
        hits = self.model.read_together([(b.points, b.lengths, b.detector) for b in batches])
        parts = [self._losses(batch, own, salt) for batch, own in zip(batches, hits, strict=True)]
        sizes = [len(batch.lengths) for batch in batches]
        losses: dict[str, Any] = {}
        for name in parts[0]:
            total = sum(part[name] * size for part, size in zip(parts, sizes, strict=True))
            losses[name] = total / sum(sizes)
        loss = torch.stack(list(losses.values())).sum()
        named = {f"{stage}/{name}": value for name, value in losses.items()}
        self.log_epoch({f"{stage}/loss": loss, **named}, sum(sizes))
        return loss

    def _losses(self, batch: Batch, hits: Hits, salt: int) -> dict[str, Any]:
        tracks = batch.truth[:, 0].astype(np.int64)
        events = np.arange(len(batch.lengths)).repeat(batch.lengths)
        weights = _hit_weights(events, tracks)
        odds = hits.on_track[:, 0].float()
        noise = _cross_entropy(odds, self._tensor(tracks >= 0), self._tensor(weights))

        # Pairs are chosen among the hits of tracks, and noise that the network mistakes for them.
        kept = np.flatnonzero((tracks >= 0) | (odds > 0).numpy(force=True))
        places = batch.points[kept, :3] / np.float32(batch.detector.cell)
        starts = events[kept].searchsorted(np.arange(len(batch.lengths) + 1))
        owners = nearest_track(places, starts, tracks[kept], HALO)
        pairs = choose_pairs(places, starts, salt, 4)  # a quarter of the pairs teach as much
        is_same = (owners[pairs[0]] == owners[pairs[1]]) & (owners[pairs[0]] >= 0)
        first, second = self._tensor(kept[pairs])
        verdicts = self.model.judge(hits, first, second, batch.detector)[:, 0].float()
        pair_weights = weights[kept[pairs]].prod(axis=0) ** 0.5
        links = _cross_entropy(verdicts, self._tensor(is_same), self._tensor(pair_weights))

        centre, axis, flight = self._path_losses(batch, hits, weights)
        return {
            "noise": 1.5 * noise,
            "links": 2.5 * links,
            "centre": centre,
            "axis": axis,
            "flight": 0.2 * flight,
        }

    def _path_losses(self, batch: Batch, hits: Hits, weights: np.ndarray) -> torch.Tensor:
        """Return the mean errors of `centre`, `axis` and `flight`, where the path is known."""
        known = np.flatnonzero(np.isfinite(batch.truth[:, 1]))
        rows = self._tensor(known)
        to_path = self._tensor(batch.truth[known, 1:4])
        direction = self._tensor(batch.truth[known, 4:7])
        true_axis = direction[:, [0, 1, 2, 0, 0, 1]] * direction[:, [0, 1, 2, 1, 2, 2]]
        shift = hits.centre[rows] - self._tensor(batch.points[known, :3])
        centre = ((shift - to_path) / batch.detector.cell).square().sum(dim=1)
        axis = (hits.axis[rows] - true_axis).square().sum(dim=1)
        flight = (hits.flight[rows] - direction).square().sum(dim=1)
        errors = torch.stack([(centre + 1e-3).sqrt(), (axis + 1e-3).sqrt(), flight])
        return errors @ self._tensor(weights[known]) / max(weights[known].sum(), 1)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)


def _hit_weights(events: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """Weigh the hits of a short track more, since in a result it counts as much as a long one."""
    keys = (events << 32) | (tracks + 1)
    _, track_of_hit, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.where(tracks < 0, 1, (60 / sizes[track_of_hit].clip(8)) ** 0.5).astype(np.float32)


def _cross_entropy(odds: torch.Tensor, truth: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    total = functional.binary_cross_entropy_with_logits(
        odds, truth.float(), weights, reduction="sum"
    )
    return total / weights.sum().clamp(min=1)
