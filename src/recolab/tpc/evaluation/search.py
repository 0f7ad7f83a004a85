"""Event search: rankings with their contact sheets, and the map of the embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from recolab.errors import InputError
from recolab.runs.results import Plot, PointMap, Results, Table
from recolab.settings import check_number
from recolab.tpc.data.events import Events
from recolab.tpc.evaluation import displays
from recolab.tpc.evaluation.ranking import similarity, unusualness
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.readers.labels import names_file
from recolab.tpc.source import TpcSource

SHEET_EVENTS = 12
SIMULATED_EVENTS = 5000  # of a simulation, which holds nothing to discover
CAPTIONS = {
    "similar": "Most like the examples, which are not listed.",
    "unusual": "Furthest from their neighbours; the median event scores 1.",
}

Examples = Sequence[int | str] | int | str


def search(
    network: EventNetwork, events: Events, like: Examples = (), unlike: Examples = (), seed: int = 0
) -> pd.DataFrame:
    """The events with hits, those most `like` the examples first; with none, the most unusual.

    An example is an event's number or, where runs share numbers, "file:number" or "run:number".
    The index is the row in `events`.
    """
    query = _Query.of(network, events, like, unlike, np.flatnonzero(events.lengths > 0))
    if query is None:
        raise InputError("A search needs three events with hits, besides its examples.")
    return query.ranking("similar" if len(query.like) else "unusual", seed)


@dataclass(frozen=True)
class _Query:
    events: Events
    rows: np.ndarray  # those that are searched
    embeddings: np.ndarray  # of those
    like: np.ndarray  # places among them
    unlike: np.ndarray

    @classmethod
    def of(
        cls,
        network: EventNetwork,
        events: Events,
        like: Examples,
        unlike: Examples,
        rows: np.ndarray,
    ) -> "_Query | None":
        liked, disliked = _rows_of(like, events), _rows_of(unlike, events)
        if disliked and not liked:
            raise InputError("evaluator.search.unlike needs evaluator.search.like as well.")
        if both := set(liked) & set(disliked):
            raise InputError(f"{events.name(both.pop())} is given as both like and unlike.")
        if len(rows) < 3 + len(liked) + len(disliked):
            return None
        return cls(
            events,
            rows,
            network.embed(events[rows]),
            rows.searchsorted(liked),
            rows.searchsorted(disliked),
        )

    def ranking(self, kind: str, seed: int) -> pd.DataFrame:
        if kind == "similar":
            scores = similarity(self.embeddings, self.like.tolist(), self.unlike.tolist(), seed)
        else:
            scores = unusualness(self.embeddings, seed)
        table = self.events.identity().assign(hits=self.events.lengths).iloc[self.rows]
        table = table.assign(score=scores).sort_values("score", ascending=False, kind="stable")
        table = (
            table.drop(self.rows[np.append(self.like, self.unlike)]) if kind == "similar" else table
        )
        table.insert(0, "rank", np.arange(len(table)) + 1)
        return table


@dataclass(frozen=True)
class Search:
    like: Examples = ()
    unlike: Examples = ()
    shown: int = 24
    seed: int = 0

    def __post_init__(self) -> None:
        check_number("evaluator.search.shown", self.shown, 0, displays.MAP_EVENTS // 4)

    def __call__(self, network: EventNetwork, data: TpcSource) -> Results | None:
        events, rows = data.events, np.flatnonzero(data.events.lengths > 0)
        if data.is_simulated and self.like in ([], ()):
            rows = rows[:SIMULATED_EVENTS]
        query = _Query.of(network.on(data.detector), events, self.like, self.unlike, rows)
        if query is None:
            return None
        labels = data.labels if data.has_labels else np.full(len(events), "", object)
        window, groups = displays.Window.of(events), labels.copy()
        examples = {"like": rows[query.like], "unlike": rows[query.unlike]}
        exhibits: list[Table | Plot | PointMap] = []
        galleries = {}
        for name, chosen in examples.items():
            groups[chosen] = name
        if len(asked := np.concatenate([*examples.values()])):
            galleries["the examples"] = asked = asked[: displays.MOST_SHOWN]
            titles = [f"{groups[row]}: event {events.numbers[row]}" for row in asked]
            exhibits.append(
                Plot("query", "The examples.", displays.show(events[asked], titles, window=window))
            )
        for kind in [*CAPTIONS][not len(asked) :]:
            table = query.ranking(kind, self.seed)
            galleries[kind] = leading = table.index[: self.shown].to_numpy()
            for first in range(0, len(leading), SHEET_EVENTS):
                shown = events[leading[first : first + SHEET_EVENTS]]
                titles = [f"{rank}. event {n}" for rank, n in enumerate(shown.numbers, first + 1)]
                sheet = displays.show(shown, titles, window=window)
                exhibits.append(Plot(f"{kind}_{first // SHEET_EVENTS + 1}", CAPTIONS[kind], sheet))
            exhibits.append(Table(kind, CAPTIONS[kind], table.assign(label=labels[table.index])))

        others = np.random.default_rng(self.seed).permutation(rows)
        mapped = pd.unique(np.concatenate([*galleries.values(), others]))[: displays.MAP_EVENTS][
            ::-1
        ]
        point_map = displays.labelling_map(
            events[mapped],
            query.embeddings[rows.searchsorted(mapped)],
            groups[mapped],
            {
                name: pd.Index(mapped).get_indexer(pd.Index(chosen))
                for name, chosen in galleries.items()
            },
            displays.labels_table(events, None if data.is_simulated else labels),
            network.classes,
        )
        summary = f"{len(rows):,} events with hits, ranked by their embeddings."
        if not len(asked):
            summary += " To find more like some of them, add 'evaluator.search.like=[12,345]'."
        return Results("Event search and labelling", summary, {}, [point_map, *exhibits])


def _rows_of(examples: Examples, events: Events) -> list[int]:
    rows, runs = [], events.tags.get("run", np.full(len(events), None))
    for example in np.atleast_1d(np.asarray(examples, object)):
        origin, _, number = str(example).rpartition(":")
        same = np.flatnonzero(
            events.numbers == (int(number) if number.strip().lstrip("-").isdecimal() else None)
        ).tolist()
        found = [
            row for row in same if origin == runs[row] or names_file(origin, events.files[row])
        ]
        if not found:
            raise InputError(f"The example {example} is not among the events' numbers.")
        if len(found) > 1:
            raise InputError(
                f'Several runs have an event {number}. Say which, as in "evaluator.search.like='
                f"['{runs[found[0]] or Path(events.files[found[0]]).name}:{number}']\"."
            )
        if not events.lengths[found[0]]:
            raise InputError(f"The example {events.name(found[0])} has no hits.")
        rows += found
    return rows
