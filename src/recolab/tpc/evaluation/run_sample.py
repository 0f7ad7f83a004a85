"""A random sample of a streamed run, and the report's figures that need its hits."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from recolab.runs.colours import class_colours
from recolab.runs.results import Plot
from recolab.runs.viewer import Viewer
from recolab.tpc.data.events import UNKNOWN, Events
from recolab.tpc.evaluation import displays, plots
from recolab.tpc.evaluation.labelling import VIEWED_EVENTS, event_viewer
from recolab.tpc.models.abstention import (
    REASON_MEANINGS,
    REASON_NAMES,
    Abstention,
    Reason,
    sizes_of,
)
from recolab.tpc.models.base import EventNetwork

GALLERY_EVENTS = 12
MOST_GALLERIES = 12
ALL = "all events"  # the one group of a network that has no classes


class RunSample:
    """Keeps a random sample of a streamed run's events, with their hits, for the report's figures.

    It holds up to 2,000 events drawn uniformly from those with hits. It also keeps up to 24 for
    each combination of group and `Reason`, so that rare ones still fill a gallery.

    Args:
        network: The network whose answers are added.
        groups: The names by which events are grouped, as in `RunSummary.groups`.
    """

    def __init__(self, network: EventNetwork, groups: Sequence[str]) -> None:
        self._network = network
        self._groups = groups
        self._rng = np.random.default_rng(0)
        self._events = Events.from_clouds([])
        self._embeddings = np.empty((0, network.width), np.float32)
        self._facts = self._table = pd.DataFrame()

    def add(
        self, events: Events, embeddings: np.ndarray, facts: pd.DataFrame, table: pd.DataFrame
    ) -> None:
        """Offer a chunk of events to the sample.

        Args:
            events: The chunk.
            embeddings: (events, width).
            facts: A row for each event, with its `group`, and the number of its `reason`.
            table: The chunk's `event_table`.
        """
        lots = np.where(events.lengths > 0, self._rng.random(len(events)), np.nan)
        rows = np.flatnonzero(lots <= self._highest_lots_kept(facts))
        events, embeddings, table = events[rows], embeddings[rows], table.iloc[rows]
        facts = facts.iloc[rows].assign(lot=lots[rows])
        if len(self._events):
            events = Events.concatenate([self._events, events])
            embeddings = np.vstack([self._embeddings, embeddings])
            facts = pd.concat([self._facts, facts], ignore_index=True)
            table = pd.concat([self._table, table], ignore_index=True)
        facts["is_random"] = facts["lot"].rank() <= VIEWED_EVENTS
        kept = (facts["is_random"] | (_rank_in_kind(facts) <= 2 * GALLERY_EVENTS)).to_numpy()
        self._events, self._embeddings = events[kept], embeddings[kept]
        self._facts, self._table = (rows[kept].reset_index(drop=True) for rows in (facts, table))

    def _highest_lots_kept(self, facts: pd.DataFrame) -> np.ndarray:
        """Return for each new event a lot above which it cannot enter the sample."""
        if len(self._facts) < VIEWED_EVENTS:
            return np.ones(len(facts))
        lots, kinds = self._facts["lot"].to_numpy(), _kinds(self._facts)
        highest = np.sort(lots)[VIEWED_EVENTS - 1]
        is_common = np.bincount(kinds[lots <= highest], minlength=1) >= 2 * GALLERY_EVENTS
        return np.where(np.isin(_kinds(facts), np.flatnonzero(is_common)), highest, 1.0)

    def viewer(self, labels: pd.DataFrame) -> Viewer | None:
        """Make the viewer of the sample, or return None if it has under three events.

        Args:
            labels: The user's labels as `labels_table` gives them, for the viewer's download.
        """
        if len(self._events) < 3:
            return None
        groups = self._facts["group"].astype(object).replace(ALL, "").fillna("").to_numpy()
        galleries = {
            name if name == ALL else f"called {name}": rows
            for name, rows in self._members().items()
            if len(rows)
        }
        colours = class_colours(self._network.classes, labels["label"])
        return event_viewer(
            self._events, self._embeddings, self._table, groups, colours, galleries, labels
        )

    def figures(self) -> list[Plot]:
        """Draw a gallery of each group. For a classifier, also set the run beside its training."""
        if not len(self._events):
            return []
        figures = self._galleries(self._members())
        if self._network.abstention:
            figures += self._beside_training(self._network.abstention)
        return figures

    def _members(self) -> dict[str, np.ndarray]:
        """List each group's rows in a random order, in which the reasons take turns."""
        facts = self._facts.assign(turn=_rank_in_kind(self._facts)).sort_values("turn")
        return {name: facts.index[facts["group"] == name].to_numpy() for name in self._groups}

    def _galleries(self, members: Mapping[str, np.ndarray]) -> list[Plot]:
        events, reasons = self._events, self._facts["reason"].to_numpy()
        has_class = reasons == Reason.NONE
        window = displays.Window.of(events[has_class] if has_class.any() else events)
        galleries: list[Plot] = []
        for position, name in enumerate(self._groups):
            rows = members[name][:GALLERY_EVENTS]
            if not len(rows) or (position >= MOST_GALLERIES and name != UNKNOWN):
                continue
            titles = [
                f"{number}: {reason}" if reason else f"event {number}"
                for number, reason in zip(
                    events.numbers[rows], REASON_NAMES[reasons[rows]], strict=True
                )
            ]
            file = "gallery_" + re.sub(r"\W+", "_", name, flags=re.ASCII)[:40]
            if any(file == gallery.name for gallery in galleries):
                file += f"_{position}"
            caption = "A random choice of events"
            if name != ALL:
                caption += f" that are called {name}"
            given = filter(None, dict.fromkeys(REASON_NAMES[reasons[rows]]))
            caption += "." + "".join(f" “{why}”: {REASON_MEANINGS[why]}." for why in given)
            figure = displays.show(events[rows], titles, window=window)
            galleries.append(Plot(file, caption, figure))
        return galleries

    def _beside_training(self, abstention: Abstention) -> list[Plot]:
        is_random = self._facts["is_random"].to_numpy()
        run, training = pd.DataFrame(sizes_of(self._events[is_random])), abstention.profile
        run["distance"] = abstention.distances(self._embeddings[is_random])
        run["confidence"] = self._table[is_random].filter(regex="^p_").max(axis=1).to_numpy()
        was_right = training["correct"].to_numpy() > 0
        return [
            Plot(
                "beside_training",
                "This run beside held-out events of the training, as both were read. "
                "An event beyond a distance of 1 is unlike the training's.",
                plots.beside_training(run, training),
            ),
            Plot(
                "reliability",
                "On held-out events of the training: how often the likeliest class is right, "
                "against its probability.",
                plots.reliability(training["confidence"].to_numpy(), was_right),
            ),
        ]


def _kinds(facts: pd.DataFrame) -> np.ndarray:
    """Number each event's combination of group and reason, from 0."""
    groups = facts["group"].cat.codes.to_numpy(np.int64) + 1  # an empty event has none
    return groups * len(REASON_NAMES) + facts["reason"].to_numpy()


def _rank_in_kind(facts: pd.DataFrame) -> pd.Series:
    """Rank each event's lot among those of its group and reason, from 1."""
    return facts.groupby(["group", "reason"], observed=True)["lot"].rank()
