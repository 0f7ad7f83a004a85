"""A seed network that compares each seed with its competitors, which share its space points.

ACTS passes a whole event as one batch, and a shared point has the same coordinates in each of its
seeds. So the competitors can be found inside the graph, with operators that ONNX has had for years.
The seeds run along each tensor's last axis, which is several times as fast as along the first.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from typing_extensions import override

from recolab.tracking.data.seeds import INPUTS, POINTS, PT
from recolab.tracking.models.networks import bounded, perceptron
from recolab.tracking.models.seeds.geometry import SeedRanker, measure

GROUPS = 5  # of each seed: its three points, and its two pairs of neighbouring points
_MESSAGE = 4  # numbers that a seed sends to the others in its groups, besides its chance
# What a seed hears from each group besides messages: the others' summed chances, those of the
# better seeds, and the strongest competitor's lead and its distances in 1/pT, eta and z0.
_STANDING = 6
_OF_CHAIN = 6  # inputs: the wanted pT, the field, and four estimates of pT over the wanted pT
# A seed with a lower logit after the first round keeps it, and sits the other rounds out.
HOPELESS = -4.5
SIEVED = -30.0  # the logit of a seed that is too slow to be looked at; no cut lets it pass
_KEY = (1e6, 2011313708.4989848, 4045387639320.225)  # folds x, y and z into one number
# Differences in 1/pT (1/GeV at 2 T), eta and z0 (mm) that are usual among one particle's seeds.
_ALIKE = (0.02, 0.002, 0.2)


class Groups(NamedTuple):
    """The five groups of each seed. A group is the seeds that share a point, or a pair of points.

    Attributes:
        ids: (5, seeds), the groups of the bottom, middle and top point and of the two pairs.
        first: (5, seeds), where each of these groups begins in the flattened `ids`, once sorted.
        sizes: (5, seeds), the number of members of each of these groups.
        total: The number of groups, which is above every id.
    """

    ids: Tensor
    first: Tensor
    sizes: Tensor
    total: Any


def find_groups(rows: Tensor) -> Groups:
    """Group one event's seeds, (seeds, 14 or more), by the space points that they share."""
    x, y, z = rows[:, POINTS].t().double().reshape(3, 3, -1).unbind(1)
    # Whole numbers sort twice as fast.
    points, count = _number((x * _KEY[0] + y * _KEY[1] + z * _KEY[2]).long())
    pairs, pair_count = _number(points[:2] * count + points[1:])
    return _count(torch.cat([points, pairs + count]), count + pair_count)


def _count(ids: Tensor, total: Any) -> Groups:
    flat = ids.flatten()
    sizes = flat.new_zeros(total).scatter_add_(0, flat, torch.ones_like(flat))
    return Groups(ids, _pick(sizes.cumsum(0) - sizes, ids), _pick(sizes, ids), total)


def _number(keys: Tensor) -> tuple[Tensor, Tensor]:
    """Number the keys from 0, with the same number for equal keys, and count the different keys."""
    ascending, order = keys.flatten().sort()
    is_new = ascending != torch.cat([ascending[:1], ascending])[:-1]
    numbers = is_new.long().cumsum(0)
    return _unsort(numbers, order).reshape_as(keys), numbers[-1] + 1


def _unsort(values: Tensor, order: Tensor) -> Tensor:
    return torch.zeros_like(values).scatter(0, order, values)


def _pick(values: Tensor, places: Tensor) -> Tensor:
    """Give `values[..., places]`, for places of the shape (5, seeds)."""
    others = values.shape[:-1]
    return values.gather(-1, places.flatten().expand(*others, -1)).reshape(*others, GROUPS, -1)


def _linear(layer: Any, inputs: Tensor) -> Tensor:
    """Apply a linear layer to inputs of the shape (features, seeds)."""
    return torch.addmm(layer.bias[:, None], layer.weight, inputs)


def _standing(logits: Tensor, groups: Groups) -> tuple[Tensor, Tensor]:
    """Find in each seed's groups the summed chances of the better seeds, and the best other seed.

    A seed that is alone in a group gets itself as the other seed.
    """
    ids, first, sizes, _ = groups
    seeds, best_first = logits.shape[0], (-logits).sort(stable=True)[1]
    slots = torch.arange(GROUPS * seeds, device=ids.device)
    order = (ids * seeds + _unsort(slots[:seeds], best_first)).flatten().sort()[1]
    places = _unsort(slots, order).reshape(GROUPS, -1)
    members = torch.cat([slots[:seeds]] * GROUPS).gather(0, order)
    sums = logits.sigmoid().double().gather(0, members).cumsum(0)
    sums = torch.cat([sums.new_zeros(1), sums])
    ahead = (_pick(sums, places) - _pick(sums, first)).float()
    leads_others = (places == first) & (sizes > 1)  # so its strongest competitor is the second
    return ahead, _pick(members, first + leads_others.long())


def _at_least(values: Tensor, least: float) -> Tensor:
    """Find the places of the values that reach `least`, or of the highest, so that one is left."""
    return (values >= values.max().clamp(max=least)).nonzero()[:, 0]


class Round(nn.Module):
    """One round of message passing between seeds that share space points.

    Each seed gets a summary of the other seeds in each of its five groups, and the difference in
    score and in direction from the strongest of them.

    Args:
        width: The size of each seed's state.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.message = nn.Linear(width, _MESSAGE)
        self.own = nn.Linear(width, width)
        self.heard = nn.Linear(GROUPS * (_MESSAGE + _STANDING), width, bias=False)
        self.update = nn.Sequential(nn.ReLU(), nn.Linear(width, width))
        self.output = nn.Sequential(nn.ReLU(), nn.Linear(width, 1))

    def forward(
        self, state: Tensor, logits: Tensor, paths: Tensor, groups: Groups
    ) -> tuple[Tensor, Tensor]:
        """Update each seed's state, and score the seed anew.

        Args:
            state: (width, seeds).
            logits: (1, seeds), the scores so far.
            paths: (3, seeds), each seed's 1/pT, eta and z0, each divided by its typical difference
                between the seeds of one particle.
            groups: The seeds' groups.

        Returns:
            The new state and the new logits.
        """
        with torch.no_grad():
            chances = logits.sigmoid()
            ahead, competitors = _standing(logits[0], groups)
            lead = _pick(logits, competitors).sub_(logits)
            distances = _pick(paths, competitors).sub_(paths[:, None]).abs_()
            standing = [
                (ahead / (0.5 + ahead))[None],
                lead / (0.3 + lead.abs()),
                distances.div_(4 + distances),
            ]
        sent = torch.cat([chances, chances * _linear(self.message, state)])
        spread, ids = torch.cat([sent] * GROUPS, dim=1), groups.ids.flatten()
        sums = sent.new_zeros(1 + _MESSAGE, groups.total)
        sums = sums.scatter_add_(1, ids.expand_as(spread), spread)
        others = _pick(sums, groups.ids).sub_(sent[:, None])
        heard = [others.div_(1 + others[:1].detach()), *standing]

        mixed = _linear(self.own, state)
        weights = 3 * self.heard.weight.reshape(-1, GROUPS, _MESSAGE + _STANDING).transpose(1, 2)
        mixed = mixed.addmm_(weights.flatten(1), torch.cat(heard).flatten(0, 1))
        state = _linear(self.update[1], mixed.relu_()).add_(state)
        return state, _linear(self.output[1], state.relu())


class ContextRanker(SeedRanker):
    """Scores one event's seeds together. A high score means that a particle needs this very seed.

    Its rows are (seeds, 15): the 14 features, and the lowest wanted track pT in GeV. Each seed that
    passes the sieve is first scored alone, and then compared with its competitors in each round. A
    seed whose logit is below `HOPELESS` after the first round keeps that logit, and takes no part
    in the later rounds.

    Args:
        hidden: The widths of the layers that score a seed alone. The last is also the width of the
            rounds.
        rounds: The number of rounds, at least 1.
        sieve: A seed whose pT is below this share of the wanted pT gets the logit `SIEVED`, and is
            nobody's competitor.

    Attributes:
        thresholds: The range of the wanted pT in training, in GeV, to which that input is clipped.
        acts_allowance: What `scores_for_acts` adds to the logits. ACTS's clustering loses particles
            too, so there the same efficiency takes a lower cut.
    """

    layers: nn.Sequential
    thresholds: Tensor
    acts_allowance: Tensor

    def __init__(self, hidden: Sequence[int], rounds: int, sieve: float) -> None:
        super().__init__(hidden)
        self.sieve = sieve
        self.layers = perceptron([len(self.mean) + _OF_CHAIN + GROUPS, *hidden], nn.ReLU)
        self.rounds = nn.ModuleList(Round(hidden[-1]) for _ in range(rounds))
        self.register_buffer("thresholds", torch.tensor([1.0, 1.0]))
        self.register_buffer("acts_allowance", torch.zeros(()))

    @override
    def stages(self, rows: Tensor) -> list[Tensor]:
        """Compute the logits (seeds, 1) before the first round, and after each round."""
        rows = bounded(rows)
        if not self.sieve:
            logits = self._stages(rows)
        else:
            fast = _at_least(rows[:, PT] - self.sieve * self._wanted(rows), 0.0)
            sieved = torch.ones_like(rows[None, :, PT]) * SIEVED
            logits = [sieved.scatter(1, fast[None], stage) for stage in self._stages(rows[fast])]
        return [stage.reshape(-1, 1) for stage in logits]

    def _wanted(self, rows: Tensor) -> Tensor:
        return rows[:, len(INPUTS)].clamp(self.thresholds[0], self.thresholds[1])

    def _stages(self, rows: Tensor) -> list[Tensor]:
        """Compute each stage's logits (1, seeds), for the seeds that have passed the sieve."""
        features, (field, curvatures, eta, z0) = measure(rows)
        groups = find_groups(rows)
        wanted = self._wanted(rows)
        estimates = torch.cat(
            [rows[None, :, PT].clamp(min=1e-2), 0.5 * field / (curvatures.abs() + 1e-2)]
        )
        inputs = [
            features.sub_(self.mean[:, None]).div_(self.spread[:, None]),
            torch.stack([wanted.log(), (field / 2).log().expand_as(wanted)]),
            (3 * (estimates / wanted).log()).clamp(-3, 3),
            groups.sizes.float().log(),
        ]
        state = torch.cat(inputs)
        *early, last, output = list(self.layers)[::2]
        for layer in early:
            state = _linear(layer, state).relu_()
        state = _linear(last, state)
        logits = [_linear(output, state.relu())]
        paths = torch.stack([curvatures[0], eta, z0]) / rows.new_tensor(_ALIKE)[:, None]
        state, latest = self.rounds[0](state, logits[0], paths, groups)
        logits.append(latest)
        hopeful = _at_least(latest[0], HOPELESS)
        state, latest, paths, ids = (
            whole.gather(1, hopeful.expand(whole.shape[0], -1))
            for whole in (state, latest, paths, groups.ids)
        )
        groups = _count(ids, groups.total)
        for step in self.rounds[1:]:
            state, latest = step(state, latest, paths, groups)
            logits.append(logits[1].scatter(1, hopeful[None], latest))
        return logits

    @override
    def logits(self, rows: Tensor) -> Tensor:
        return self.stages(rows)[-1] if rows.shape[0] else rows[:, :1]

    @override
    def scores_for_acts(self, rows: Tensor) -> Tensor:
        return self.scores_of(self.stages(rows)[-1] + self.acts_allowance)
