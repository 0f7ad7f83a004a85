"""The evaluator that finds events: those like a few examples, and those like no others."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from recolab.cores import sharing_cores
from recolab.errors import InputError
from recolab.runs.colours import class_colours
from recolab.runs.results import Plot, Results, Table
from recolab.runs.viewer import Viewer
from recolab.settings import check_number
from recolab.tpc.data.events import Events
from recolab.tpc.evaluation import displays
from recolab.tpc.evaluation.labelling import (
    VIEWED_EVENTS,
    event_viewer,
    labelling_steps,
    labels_table,
)
from recolab.tpc.evaluation.ranking import similarity, unusualness
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.inference import infer
from recolab.tpc.models.tables import event_table
from recolab.tpc.models.variants import with_detector
from recolab.tpc.readers.labels import names_file
from recolab.tpc.source import TpcSource

SHEET_EVENTS = 12  # on one contact sheet
SIMULATED_EVENTS = 5000  # that are searched of a simulation, which holds nothing to discover
CAPTIONS = {
    "similar": "Most like the examples, which are not listed.",
    "unusual": "Furthest from their neighbours; the median event scores 1.",
}

Examples = Sequence[int | str] | int | str


@sharing_cores()
def search(
    network: EventNetwork, events: Events, like: Examples = (), unlike: Examples = (), seed: int = 0
) -> pd.DataFrame:
    """Rank events by how much they are like some examples or, with none, by how unusual they are.

    Args:
        network: The network whose embeddings are compared.
        events: Hits as `recolab.tpc.read` returns them.
        like: The examples. Each is an event's number or, where runs share numbers, "file:number" or
            "run:number".
        unlike: Events that are not what is sought, named in the same way. They need `like` too.
        seed: Seeds the sample of 10,000 events with which the events of a longer run are compared.

    Returns:
        A row for each event that has hits and is not an example, with the highest score first: its
        `rank` from 1, the columns of `Events.identity`, its number of `hits`, and its `score` from
        `ranking.similarity` or `ranking.unusualness`. The index is the event's row in `events`.

    Raises:
        InputError: An example is missing, ambiguous or empty, `unlike` comes without `like`, or
            fewer than three other events have hits.
    """
    query = _Query.of(network, events, like, unlike, np.flatnonzero(events.lengths > 0))
    if query is None:
        raise InputError("A search needs three events with hits, besides its examples.")
    return query.ranking("similar" if len(query.like) else "unusual", seed)


@dataclass(frozen=True)
class Search:
    """Ranks the events as `search` does, and draws the top events of each ranking.

    It always ranks by unusualness and, given examples, by similarity too. It also makes the viewer
    in which the report's reader labels events. Of a simulation with no examples, only the first
    5,000 events with hits are ranked.

    Attributes:
        like: The examples, as `search` takes them.
        unlike: Events that are not what is sought.
        shown: The number of events that are drawn for each ranking.
        seed: Seeds the choice of events in the viewer, and the sample that `search` describes.
    """

    like: Examples = ()
    unlike: Examples = ()
    shown: int = 24
    seed: int = 0

    def __post_init__(self) -> None:
        check_number("evaluator.search.shown", self.shown, 0, VIEWED_EVENTS // 4)

    def __call__(self, network: EventNetwork, source: TpcSource) -> Results | None:
        """Return the rankings as the tables `unusual` and, given examples, `similar`.

        The result is None if fewer than three events with hits remain besides the examples.
        """
        events, rows = source.events, np.flatnonzero(source.events.lengths > 0)
        if source.is_simulated and self.like in ([], ()):
            rows = rows[:SIMULATED_EVENTS]
        network = with_detector(network, source.detector)
        query = _Query.of(network, events, self.like, self.unlike, rows)
        if query is None:
            return None
        labels = source.labels if source.has_labels else np.full(len(events), "", object)
        window = displays.Window.of(events)
        liked, disliked = rows[query.like], rows[query.unlike]
        groups = labels.copy()  # which colour the viewer's dots
        groups[liked], groups[disliked] = "like", "unlike"

        exhibits: list[Table | Plot] = []
        galleries = {}
        if len(liked):
            examples = np.concatenate([liked, disliked])[: displays.MOST_SHOWN]
            galleries["the examples"] = examples
            titles = [f"{groups[row]}: event {events.numbers[row]}" for row in examples]
            figure = displays.show(events[examples], titles, window=window)
            exhibits.append(Plot("query", "The examples.", figure))
        for kind in ("similar", "unusual") if len(liked) else ("unusual",):
            table = query.ranking(kind, self.seed)
            galleries[kind] = table.index[: self.shown].to_numpy()
            exhibits += _contact_sheets(kind, events[galleries[kind]], window)
            exhibits.append(Table(kind, CAPTIONS[kind], table.assign(label=labels[table.index])))

        viewer = self._viewer(network, source, rows, groups, labels, galleries)
        summary = f"{len(rows):,} events with hits, ranked by their embeddings."
        if not len(liked):
            summary += " To find more like some of them, add 'evaluator.search.like=[12,345]'."
        title, steps = "Event search and labelling", labelling_steps(source)
        return Results(title, summary, {}, [viewer, *exhibits], next_steps=steps)

    def _viewer(
        self,
        network: EventNetwork,
        source: TpcSource,
        rows: np.ndarray,
        groups: np.ndarray,
        labels: np.ndarray,
        galleries: dict[str, np.ndarray],
    ) -> Viewer:
        """Show the events of the galleries, and a random choice of the other `rows`."""
        others = np.random.default_rng(self.seed).permutation(rows)
        wanted = pd.unique(np.concatenate([*galleries.values(), others]))
        shown = wanted[:VIEWED_EVENTS][::-1]  # the galleries' dots are drawn last, on top
        events = source.events[shown]
        inferred = infer(network, events)
        return event_viewer(
            events,
            inferred.embeddings,
            event_table(events, inferred, network.classes, source.range_estimator),
            groups[shown],
            class_colours(labels, network.classes, groups),
            {name: pd.Index(shown).get_indexer(pd.Index(own)) for name, own in galleries.items()},
            labels_table(source.events, None if source.is_simulated else labels),
        )


@dataclass(frozen=True)
class _Query:
    """The embedded events of one search, and its examples."""

    events: Events
    rows: np.ndarray  # of the events that are searched
    embeddings: np.ndarray  # one for each of `rows`
    like: np.ndarray  # positions in `rows`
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
        """Embed the events in `rows`, or return None if they are too few to search."""
        liked, disliked = _rows_of(like, events), _rows_of(unlike, events)
        if disliked and not liked:
            raise InputError("evaluator.search.unlike needs evaluator.search.like as well.")
        if both := set(liked) & set(disliked):
            raise InputError(f"{events.name(both.pop())} is given as both like and unlike.")
        if len(rows) < 3 + len(liked) + len(disliked):
            return None
        embeddings = network.embed(events[rows])
        return cls(events, rows, embeddings, rows.searchsorted(liked), rows.searchsorted(disliked))

    def ranking(self, kind: str, seed: int) -> pd.DataFrame:
        """Rank the events as "similar" or as "unusual"."""
        if kind == "similar":
            scores = similarity(self.embeddings, self.like.tolist(), self.unlike.tolist(), seed)
        else:
            scores = unusualness(self.embeddings, seed)
        table = self.events.identity().assign(hits=self.events.lengths).iloc[self.rows]
        table = table.assign(score=scores).sort_values("score", ascending=False, kind="stable")
        if kind == "similar":
            table = table.drop(self.rows[np.append(self.like, self.unlike)])
        table.insert(0, "rank", np.arange(len(table)) + 1)
        return table


def _contact_sheets(kind: str, ranked: Events, window: displays.Window) -> list[Plot]:
    sheets = []
    for first in range(0, len(ranked), SHEET_EVENTS):
        shown = ranked[first : first + SHEET_EVENTS]
        titles = [f"{rank}. event {number}" for rank, number in enumerate(shown.numbers, first + 1)]
        figure = displays.show(shown, titles, window=window)
        sheets.append(Plot(f"{kind}_{first // SHEET_EVENTS + 1}", CAPTIONS[kind], figure))
    return sheets


def _rows_of(examples: Examples, events: Events) -> list[int]:
    """Find the row of each example, which must name one event with hits."""
    rows, runs = [], events.tags.get("run", np.full(len(events), None))
    for example in np.atleast_1d(np.asarray(examples, object)):
        origin, _, number = str(example).rpartition(":")
        is_whole = number.strip().lstrip("-").isdecimal()
        numbered = np.flatnonzero(events.numbers == int(number)).tolist() if is_whole else []
        found = [
            row for row in numbered if origin == runs[row] or names_file(origin, events.files[row])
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
