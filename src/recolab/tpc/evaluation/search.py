"""Event search: the map of the embeddings, and rankings with their contact sheets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from recolab.errors import InputError
from recolab.runs.results import Plot, PointMap, Results, Table
from recolab.tpc.data.labels import names_file
from recolab.tpc.data.module import TpcData
from recolab.tpc.evaluation import plots
from recolab.tpc.evaluation.ranking import similarity, unusualness
from recolab.tpc.events import Events
from recolab.tpc.networks.base import EventNetwork
from recolab.tpc.networks.inference import infer

SHEET_EVENTS = 12
MAP_EVENTS = 2000
SKETCH_HITS = 200
SIMULATED_EVENTS = 5000  # of a simulation, which holds nothing to discover


@dataclass(frozen=True)
class Search:
    """An example is an event's number or, where runs share numbers, "file:number"."""

    like: Sequence[int | str]
    unlike: Sequence[int | str]
    shown: int
    seed: int

    def __call__(self, network: EventNetwork, data: TpcData) -> Results | None:
        events = data.events
        like, unlike = (_rows_of(examples, events) for examples in (self.like, self.unlike))
        if unlike and not like:
            raise InputError("evaluator.search.unlike needs evaluator.search.like as well.")
        if both := set(like) & set(unlike):
            raise InputError(f"{events.name(both.pop())} is given as both like and unlike.")
        rows = np.flatnonzero(events.lengths > 0)
        if data.is_simulated and not like:
            rows = rows[:SIMULATED_EVENTS]
        if len(rows) < 3 + len(like) + len(unlike):
            return None
        labels = data.labels[rows] if data.has_labels else np.full(len(rows), "", object)
        events, examples = events[rows], [rows.searchsorted(found) for found in (like, unlike)]
        embeddings = infer(network.on(data.detector), events).embeddings

        scores = {"unusual": unusualness(embeddings, self.seed)}
        if like:
            liked, disliked = (found.tolist() for found in examples)
            scores = {"similar": similarity(embeddings, liked, disliked, self.seed), **scores}
        exhibits: list[Table | Plot | PointMap] = []
        leading = []
        for name, score in scores.items():
            order = np.argsort(-score, kind="stable")
            order = order[~np.isin(order, np.concatenate(examples))] if name == "similar" else order
            leading.append(order[: self.shown])
            exhibits += self._ranking(name, events, labels, score, order)
        groups = labels.copy()
        groups[examples[0]], groups[examples[1]] = "like", "unlike"
        marked = np.concatenate([*examples, *leading])
        summary = f"{len(events):,} events with hits, ranked by their embeddings."
        if not like:
            summary += " To find more like some of them, add 'evaluator.search.like=[12,345]'."
        exhibits.insert(0, self._map(events, embeddings, groups, marked))
        return Results("Event search", summary, {}, exhibits)

    def _ranking(
        self, name: str, events: Events, labels: np.ndarray, scores: np.ndarray, order: np.ndarray
    ) -> list[Table | Plot]:
        columns = {"file": events.files, "event": events.numbers, "hits": events.lengths}
        table = pd.DataFrame({**columns, "score": scores, "label": labels}).iloc[order]
        table.insert(0, "rank", np.arange(len(order)) + 1)
        caption = {
            "similar": "Most like the examples, which are not listed",
            "unusual": "Furthest from their neighbours; the median event scores 1",
        }[name]
        exhibits: list[Table | Plot] = []
        for sheet, first in enumerate(range(0, min(self.shown, len(order)), SHEET_EVENTS), 1):
            shown = events[order[first : min(first + SHEET_EVENTS, self.shown)]]
            titles = [f"{rank}. event {n}" for rank, n in enumerate(shown.numbers, first + 1)]
            exhibits.append(
                Plot(f"{name}_{sheet}", f"{caption}.", plots.event_displays(shown, titles))
            )
        return [*exhibits, Table(name, f"{caption}.", table)]

    def _map(
        self, events: Events, embeddings: np.ndarray, groups: np.ndarray, marked: np.ndarray
    ) -> PointMap:
        others = np.random.default_rng(self.seed).permutation(len(events))
        rows = pd.unique(np.concatenate([marked, others]))[:MAP_EVENTS][::-1]  # marked ones on top
        return PointMap(
            f"The first two principal components of {len(rows):,} embeddings, the events below "
            "among them. Point at a dot to see its event.",
            PCA(2, random_state=0).fit_transform(embeddings[rows]),
            groups[rows].tolist(),
            [f"{events.name(row)}: {events.lengths[row]} hits" for row in rows],
            [_sketch(events.cloud(row)) for row in rows],
        )


def _rows_of(examples: Sequence[int | str] | int | str, events: Events) -> list[int]:
    rows = []
    for example in [examples] if isinstance(examples, int | str) else examples:
        file, _, number = str(example).rpartition(":")
        same = np.flatnonzero(events.numbers.astype(str) == number.strip())
        found = [row for row in same.tolist() if names_file(file, events.files[row])]
        if not found:
            raise InputError(f"The example {example} is not among the events' numbers.")
        if len(found) > 1:
            raise InputError(
                f"Several runs have an event {number}. Say which, as in "
                f"\"evaluator.search.like=['{Path(events.files[found[0]]).name}:{number}']\"."
            )
        if not events.lengths[found[0]]:
            raise InputError(f"The example {events.name(found[0])} has no hits.")
        rows += found
    return rows


def _sketch(cloud: np.ndarray) -> np.ndarray:
    """The strongest hits in the unit cube. x and y share a scale, and z is at most as large."""
    hits = cloud[cloud[:, 3].argsort()[-SKETCH_HITS:]].astype(float)
    hits[:, 3] = np.log(hits[:, 3].clip(1))
    spans = np.ptp(hits, axis=0).clip(1e-6)
    across = spans[:2].max()
    centred = hits - (hits.min(axis=0) + hits.max(axis=0)) / 2
    return centred / (across, across, max(spans[2], across), spans[3]) + 0.5
