"""A seed network that compares each seed with those that share its space points.

ACTS passes a whole event as one batch, and a shared point has the same coordinates in each of its
seeds. So the rivals can be found inside the graph, with operators that ONNX has had for years.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from recolab.tracking.models.networks import bounded, perceptron
from recolab.tracking.models.seed_networks import SeedRanker, measure
from recolab.tracking.seeds.candidates import INPUTS, POINTS, PT

GROUPS = 5  # of each seed: its three points, and its two pairs of neighbouring points
_MESSAGE = 4
_OF_CHAIN, _OF_GROUP = 6, _MESSAGE + 6
_KEY = (1.0, 2011.3137084989848, 4045387.639320225)  # folds x, y and z into one number
# Differences in 1/pT (1/GeV at 2 T), eta and z0 (mm) that are usual among one particle's seeds.
_ALIKE = (0.02, 0.002, 0.2)


class Groups(NamedTuple):
    """The 5 N memberships of N seeds. Sorted by group, those of one lie from `first` on."""

    ids: Tensor
    first: Tensor
    sizes: Tensor


def find_groups(rows: Tensor) -> Groups:
    x, y, z = rows[:, POINTS].double().reshape(-1, 3).unbind(1)
    points = _number(x * _KEY[0] + y * _KEY[1] + z * _KEY[2]).reshape(-1, 3)
    count = points.numel()
    pairs = _number((points[:, :2] * count + points[:, 1:]).flatten()).reshape(-1, 2)
    ids = torch.cat([points, pairs + count], dim=1).flatten()
    sizes = torch.zeros_like(ids).scatter_add(0, ids, torch.ones_like(ids))
    return Groups(ids, (sizes.cumsum(0) - sizes).gather(0, ids), sizes.gather(0, ids))


def _number(keys: Tensor) -> Tensor:
    """From 0, the same for equal keys."""
    ascending, order = keys.sort()
    is_new = ascending != torch.cat([ascending[:1], ascending])[:-1]
    return torch.zeros_like(order).scatter(0, order, is_new.long().cumsum(0))


def _places(order: Tensor) -> Tensor:
    return torch.zeros_like(order).scatter(0, order, torch.ones_like(order).cumsum(0) - 1)


class Round(nn.Module):
    """Tells each seed what the others in its groups are like, and how far they are ahead of it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.message = nn.Linear(width, _MESSAGE)
        self.own = nn.Linear(width, width)
        self.heard = nn.Linear(GROUPS * _OF_GROUP, width, bias=False)
        self.update = nn.Sequential(nn.ReLU(), nn.Linear(width, width))
        self.output = nn.Sequential(nn.ReLU(), nn.Linear(width, 1))

    def forward(
        self, state: Tensor, logits: Tensor, paths: Tensor, groups: Groups
    ) -> tuple[Tensor, Tensor]:
        seeds, (ids, first, sizes) = state.shape[0], groups
        with torch.no_grad():
            chances = logits.sigmoid()
            ranks = _places(logits[:, 0].sort(descending=True, stable=True)[1])
            order = (ids.reshape(-1, GROUPS) * seeds + ranks[:, None]).flatten().sort()[1]
            places, members = _places(order), order // GROUPS
            ahead = chances[:, 0].double().gather(0, members).cumsum(0)
            ahead = torch.cat([ahead.new_zeros(1), ahead])
            ahead = (ahead.gather(0, places) - ahead.gather(0, first)).float()
            # The best other member; a seed that is alone meets itself.
            rivals = members.gather(0, first + ((places == first) & (sizes > 1)).long())
            traits = torch.cat([logits, paths], dim=1)
            gaps = traits.index_select(0, rivals).reshape(-1, GROUPS, 4) - traits[:, None]
            lead = gaps[:, :, :1] / (0.3 + gaps[:, :, :1].abs())
            distances = gaps[:, :, 1:].abs()
            distances = distances / (4 + distances)
        sent = torch.cat([chances, chances * self.message(state)], dim=1)[:, None]
        spread = sent.expand(-1, GROUPS, -1).reshape(-1, 1 + _MESSAGE)
        sums = torch.zeros_like(spread).scatter_add(0, ids[:, None].expand_as(spread), spread)
        others = sums.index_select(0, ids).reshape(-1, GROUPS, 1 + _MESSAGE) - sent
        others = others / (1 + others[:, :, :1].detach())
        ahead = (ahead / (0.5 + ahead)).reshape(-1, GROUPS, 1)
        heard = torch.cat([others, ahead, lead, distances], dim=2).flatten(1)
        state = state + self.update(self.own(state) + self.heard(3 * heard))
        return state, self.output(state)


class ContextRanker(SeedRanker):
    """Scores one event's seeds together. A high score means that a particle needs this very seed.

    A fifteenth column has the lowest wanted track pT in GeV.
    """

    layers: nn.Sequential
    thresholds: Tensor
    acts_allowance: Tensor

    def __init__(self, hidden: Sequence[int], rounds: int) -> None:
        super().__init__(hidden)
        self.layers = perceptron([len(self.mean) + _OF_CHAIN + GROUPS, *hidden], nn.ReLU)
        self.rounds = nn.ModuleList(Round(hidden[-1]) for _ in range(rounds))
        self.register_buffer("thresholds", torch.tensor([1.0, 1.0]))  # the training's range
        # ACTS's clustering loses particles too, so the same efficiency takes a lower cut.
        self.register_buffer("acts_allowance", torch.zeros(()))

    def stages(self, rows: Tensor) -> list[Tensor]:
        """The logits (seeds, 1) before the first round, and after each."""
        rows = bounded(rows)
        features, (field, curvatures, eta, z0) = measure(rows)
        groups = find_groups(rows)
        wanted = rows[:, len(INPUTS)].clamp(self.thresholds[0], self.thresholds[1])
        estimates = [
            rows[:, PT].clamp(min=1e-2),
            *(0.5 * field / (curvatures.abs() + 1e-2)).unbind(1),
        ]
        chain = [wanted.log(), (field / 2).log().expand_as(wanted)]
        chain += [(3 * (pt / wanted).log()).clamp(-3, 3) for pt in estimates]
        sizes = groups.sizes.reshape(-1, GROUPS).float().log()
        inputs = [(features - self.mean) / self.spread, torch.stack(chain, dim=1), sizes]
        state = self.layers[:-2](torch.cat(inputs, dim=1))
        paths = torch.stack([curvatures[:, 0], eta, z0], dim=1) / rows.new_tensor(_ALIKE)
        stages = [self.layers[-2:](state)]
        for step in self.rounds:
            state, logits = step(state, stages[-1], paths, groups)
            stages.append(logits)
        return stages

    def logits(self, rows: Tensor) -> Tensor:
        return self.stages(rows)[-1] if rows.shape[0] else rows[:, :1]

    def for_acts(self, rows: Tensor) -> Tensor:
        return self.scores_of(self.stages(rows)[-1] + self.acts_allowance)
