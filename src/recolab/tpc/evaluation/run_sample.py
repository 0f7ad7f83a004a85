"""A random sample of a streamed run, and the report's figures that need its hits."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from recolab.runs.results import Plot, PointMap
from recolab.tpc.data.events import UNKNOWN, Events
from recolab.tpc.evaluation import displays, plots
from recolab.tpc.models.abstention import REASON_NAMES, Abstention, Reason, sizes_of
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
        self._facts = pd.DataFrame()

    def add(self, events: Events, embeddings: np.ndarray, facts: pd.DataFrame) -> None:
        """Offer a chunk of events to the sample.

        Args:
            events: The chunk.
            embeddings: (events, width).
            facts: A row for each event, with its `group`, the number of its `Reason` as `reason`,
                and its highest probability as `confidence`.
        """
        lots = np.where(events.lengths > 0, self._rng.random(len(events)), np.nan)
        rows = np.flatnonzero(lots <= self._highest_lots_kept(facts))
        events, embeddings = events[rows], embeddings[rows]
        facts = facts.iloc[rows].assign(lot=lots[rows])
        if len(self._events):
            events = Events.concatenate([self._events, events])
            embeddings = np.vstack([self._embeddings, embeddings])
            facts = pd.concat([self._facts, facts], ignore_index=True)
        facts["is_random"] = facts["lot"].rank() <= displays.MAP_EVENTS
        kept = (facts["is_random"] | (_rank_in_kind(facts) <= 2 * GALLERY_EVENTS)).to_numpy()
        self._events, self._embeddings = events[kept], embeddings[kept]
        self._facts = facts[kept].reset_index(drop=True)

    def _highest_lots_kept(self, facts: pd.DataFrame) -> np.ndarray:
        """Return for each new event a lot above which it cannot enter the sample."""
        if len(self._facts) < displays.MAP_EVENTS:
            return np.ones(len(facts))
        lots, kinds = self._facts["lot"].to_numpy(), _kinds(self._facts)
        highest = np.sort(lots)[displays.MAP_EVENTS - 1]
        is_common = np.bincount(kinds[lots <= highest], minlength=1) >= 2 * GALLERY_EVENTS
        return np.where(np.isin(_kinds(facts), np.flatnonzero(is_common)), highest, 1.0)

    def figures(self, labels: pd.DataFrame) -> list[Plot | PointMap]:
        """Draw a gallery of each group, and the map for labelling.

        For a classifier with an abstention, also compare the run with held-out training events.

        Args:
            labels: The user's labels as `labels_table` gives them, for the map's download.
        """
        if not len(self._events):
            return []
        # Each reason takes its turn among the unknown.
        facts = self._facts.assign(turn=_rank_in_kind(self._facts))
        offered = {}
        for name in self._groups:
            members = facts[facts["group"] == name].sort_values("turn")
            offered[name] = members.index.to_numpy()[: displays.OFFERED]
        figures: list[Plot | PointMap] = [*self._galleries(offered)]
        if self._network.abstention:
            figures += self._beside_training(self._network.abstention)
        if len(self._events) >= 3:
            figures.append(self._map(offered, labels))
        return figures

    def _galleries(self, offered: Mapping[str, np.ndarray]) -> list[Plot]:
        events, reasons = self._events, self._facts["reason"].to_numpy()
        has_class = reasons == Reason.NONE
        window = displays.Window.of(events[has_class] if has_class.any() else events)
        galleries: list[Plot] = []
        for position, name in enumerate(self._groups):
            rows = offered[name][:GALLERY_EVENTS]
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
                caption += f" that are called {name}."
            figure = displays.show(events[rows], titles, window=window)
            galleries.append(Plot(file, caption, figure))
        return galleries

    def _beside_training(self, abstention: Abstention) -> list[Plot]:
        is_random = self._facts["is_random"].to_numpy()
        run, training = pd.DataFrame(sizes_of(self._events[is_random])), abstention.profile
        run["distance"] = abstention.distances(self._embeddings[is_random])
        run["confidence"] = self._facts["confidence"][is_random].to_numpy()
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

    def _map(self, offered: Mapping[str, np.ndarray], labels: pd.DataFrame) -> PointMap:
        facts = self._facts
        # A label is most needed where the classifier is least sure, and hardly for junk.
        need = (1.1 - facts["confidence"]).where(facts["reason"] != Reason.JUNK, 0.01).to_numpy()
        groups = facts["group"].astype(object).replace(ALL, "").fillna("").to_numpy()
        galleries = {name: rows for name, rows in offered.items() if len(rows)}
        return displays.labelling_map(
            self._events, self._embeddings, groups, galleries, labels, self._network.classes, need
        )


def _kinds(facts: pd.DataFrame) -> np.ndarray:
    """Number each event's combination of group and reason, from 0."""
    groups = facts["group"].cat.codes.to_numpy(np.int64) + 1  # an empty event has none
    return groups * len(REASON_NAMES) + facts["reason"].to_numpy()


def _rank_in_kind(facts: pd.DataFrame) -> pd.Series:
    """Rank each event's lot among those of its group and reason, from 1."""
    return facts.groupby(["group", "reason"], observed=True)["lot"].rank()
