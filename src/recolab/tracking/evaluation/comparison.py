"""What the track and seed evaluators share: which events to measure, and the report's frame."""

import logging
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from recolab.errors import InputError
from recolab.runs.results import Headline, Plot, Results, Table
from recolab.tracking.evaluation import figures as exhibits
from recolab.tracking.evaluation.rates import Rate, Scoreboard
from recolab.tracking.models.selector import Selector, Stopwatch
from recolab.tracking.readers.files import fingerprint, partner
from recolab.tracking.readers.particles import PARTICLE_STEMS, Particles, read_particles
from recolab.tracking.source import EventData

log = logging.getLogger(__name__)

Method = Callable[[Any, Stopwatch], np.ndarray]  # from a labelled event to the kept positions
IN_ACTS = "its model.onnx in ACTS's selection"
EFFICIENCY = (
    " 'efficiency' counts the simulated particles instead, and so includes the CKF's own losses: "
    "those of particles_selected, or else the charged ones within the tracks' range of pT and η."
)


class Comparison(ABC):
    """One model and its rival `methods`, which map metric names to titles and selections."""

    NAME: ClassVar[str]  # of the metrics, and of the events' attribute with their candidates
    TITLE: ClassVar[str]
    DEFINITIONS: ClassVar[str]

    def __init__(self, model: Selector, methods: Mapping[str, tuple[str, Method]]) -> None:
        self.model = model
        self.methods = {name: method for name, (_, method) in methods.items()}
        self.board = Scoreboard({"model": "this model"} | {n: t for n, (t, _) in methods.items()})
        self.scores = exhibits.ScoreHistogram()
        self.latest_scores = np.zeros(0)  # the model's, for the event that was measured last
        self._stopwatches: dict[str, Stopwatch] = defaultdict(Stopwatch)
        self._events = self._particles = self._unjudged = 0
        self._writer_cut = np.inf
        self._origin = ""
        self._simulated: Particles | None = None  # of this event, while every event has had some

    @abstractmethod
    def count(self, rates: dict[str, Rate], event: Any, kept: np.ndarray) -> np.ndarray:
        """Add one event to one method's rates. Returns the `particleId` of those that it finds."""

    @abstractmethod
    def findable_eta(self, event: Any) -> np.ndarray:
        """Of each particle's good track."""

    def add(self, rates: dict[str, Rate], event: Any, kept: np.ndarray) -> None:
        found = self.count(rates, event, kept)
        if (simulated := self._simulated) is not None:
            rates["efficiency"].add_event(simulated.among(found), simulated.eta, simulated.pt)

    def measure(self, data: EventData) -> Iterator[tuple[Path, Any]]:
        """Runs every method on each event that is new to the model, and then hands that on."""
        prints = {}
        for file in data.labelled_files():
            with data.read_log.bad_file(file):
                prints[file] = fingerprint(file)
        training, validation = (set(self.model.seen_events[p]) for p in ("training", "validation"))
        chosen = [file for file in prints if prints[file] not in training]
        validating = 0
        for file, event in data.events(chosen or data.labelled_files()):
            if not self._events or self._simulated is not None:
                self._simulated = self._read_simulated(file, event)
            self._add_event(event)
            validating += prints[file] in validation
            yield file, event
        self._origin = "simulated by ACTS." if data.path is None else f"from {data.path}."
        if not chosen:
            self._origin += " The model was trained on every one, so these figures flatter it."
        elif left_out := len(prints) - len(chosen):
            self._origin += f" Left out: {left_out} that the model was trained on."
        if validating:
            self._origin += (
                f" The epoch and the cut were chosen on {validating} of those measured, so "
                "evaluate on new events for figures to quote."
            )

    def results(
        self, headlines: list[Headline], shown: list[Table | Plot], metrics: dict[str, float]
    ) -> Results:
        name, board = self.NAME, self.board
        definitions = self.DEFINITIONS + ("" if self._simulated is None else EFFICIENCY)
        summary = f"Events: {self._events}, {self._origin} Particles: {self._particles}."
        if self._unjudged:
            summary += f" {self._unjudged:,} {name} were unlike the training, and kept unjudged."
        if np.isfinite(self._writer_cut):
            caveat = (
                f"The files may lack tracks that the CKF found: every figure counts only the "
                f"particles above {self._writer_cut:.2f} GeV, and says nothing of slower ones. "
                "Write the tracks with CsvTrackWriter(ptMin=0, nMeasurementsMin=0)."
            )
            log.warning(caveat)
            summary += f" {caveat}"
        times, time_metrics = exhibits.timing(name, self._stopwatches, board.methods, self._events)
        sizes = {"events": self._events, "particles": self._particles, "unjudged": self._unjudged}
        metrics = metrics | time_metrics | {f"{name}/{key}": n for key, n in sizes.items()}
        return Results(
            self.TITLE,
            summary,
            board.metrics(name, "model") | metrics,
            [*exhibits.comparison_tables(name, board, definitions), *shown, times],
            headlines,
        )

    def _read_simulated(self, file: Path, event: Any) -> Particles | None:
        try:
            if found := partner(file, PARTICLE_STEMS):
                widest = np.abs(self.findable_eta(event)).max(initial=0)
                return read_particles(found, event.edge.lowest, widest)
        except InputError as error:
            log.warning("The report has no efficiency against simulated particles. %s", error)
        for rates in self.board.rates.values():
            rates.pop("efficiency", None)
        return None

    def _add_event(self, event: Any) -> None:
        candidates = getattr(event, self.NAME)
        if not self._events:  # compiling and loading are not a step's time
            self.model.judge(candidates, Stopwatch())
            for method in self.methods.values():
                method(event, Stopwatch())
        verdict = self.model.judge(candidates, self._stopwatches["model"])
        self.add(self.board.rates["model"], event, verdict.kept)
        self._particles += len(self.findable_eta(event))
        for name, method in self.methods.items():
            self.add(self.board.rates[name], event, method(event, self._stopwatches[name]))
        self.latest_scores = self.model.scores_behind(verdict, candidates)
        self.scores.add_event(self.latest_scores, event.labels)
        self._events += 1
        self._unjudged += verdict.unjudged_count
        if event.edge.is_writers:
            self._writer_cut = min(self._writer_cut, event.edge.lowest)


def recipe_title(recipe: str | Path | None) -> str:
    return f"ACTS's recipe ({'retrained' if recipe is None else Path(recipe).name})"
