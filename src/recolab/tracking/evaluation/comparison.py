"""What the track and seed evaluators share: the run over the events, and the report's frame."""

import logging
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recolab.errors import InputError
from recolab.runs.results import Headline, Plot, Results, Table
from recolab.tracking.evaluation.figures import ScoreHistogram
from recolab.tracking.evaluation.rates import Rates
from recolab.tracking.evaluation.tables import MODEL, Tally, rate_tables, time_table
from recolab.tracking.models.selector import Selector, Stopwatch
from recolab.tracking.readers.files import partner
from recolab.tracking.readers.particles import PARTICLE_STEMS, Particles, read_particles
from recolab.tracking.source import EventSource

log = logging.getLogger(__name__)

IN_ACTS = "its model.onnx in ACTS's selection"
_EFFICIENCY = (
    " 'efficiency' counts the simulated particles instead, and so includes the CKF's own losses: "
    "those of particles_selected, or else the charged ones within the tracks' range of pT and η."
)


class Baseline(NamedTuple):
    """A method that the model is compared with.

    Attributes:
        title: Its name in tables and legends.
        select: From a labelled event to the indices of the kept candidates. It may time its steps
            on the stopwatch.
    """

    title: str
    select: Callable[[Any, Stopwatch], np.ndarray]


class Comparison:
    """Measures one model and its baselines on the same events.

    Args:
        name: "tracks" or "seeds", with which the names of the metrics and tables start.
        model: The solver or filter.
        baselines: By their names in the metrics, the methods to compare the model with.
        count: `count_tracks` or `count_seeds`.

    Attributes:
        tallies: What has been measured of the model and of each baseline.
        scores: The histogram of the model's scores.
        latest_scores: The model's scores for the event that was measured last.
    """

    def __init__(
        self,
        name: str,
        model: Selector,
        baselines: Mapping[str, Baseline],
        count: Callable[[Rates, Any, np.ndarray], np.ndarray],
    ) -> None:
        self._name, self._model, self._baselines, self._count = name, model, baselines, count
        self.tallies = {MODEL: Tally("this model")}
        self.tallies |= {method: Tally(baseline.title) for method, baseline in baselines.items()}
        self.scores = ScoreHistogram()
        self.latest_scores = np.zeros(0)
        self._events = self._particles = self._unjudged = 0
        self._writer_cut = np.inf  # GeV, the lowest pT at which ACTS's writer cut a track file
        self._origin = ""  # the summary's words on which events were measured
        self._simulated: Particles | None = None  # of this event, while every event has had some

    def measure(self, source: EventSource[Any]) -> Iterator[tuple[Path, Any]]:
        """Run the model and each baseline on the events that the model was not trained on.

        If it was trained on every event, all are used. The results gather in `tallies` and `scores`
        as the caller iterates.

        Yields:
            Each file with its labelled event, just after that was measured, so that the caller can
            measure more on it.
        """
        seen = self._model.seen_events
        chosen = source.files_to_measure(seen["training"])
        measured = []
        for file, event in source.labelled_events(chosen):
            if not self._events or self._simulated is not None:
                self._simulated = self._read_simulated(file, event)
            self._add_event(event)
            measured.append(source.fingerprints[file])
            yield file, event

        self._origin = "simulated by ACTS." if source.path is None else f"from {source.path}."
        if not set(seen["training"]).isdisjoint(measured):
            self._origin += " The model was trained on every one, so these figures flatter it."
        elif left_out := len(source.fingerprints) - len(chosen):
            self._origin += f" Left out: {left_out} that the model was trained on."
        validation = set(seen["validation"])
        if validating := sum(mark in validation for mark in measured):
            self._origin += (
                f" The epoch and the cut were chosen on {validating} of those measured, so "
                "evaluate on new events for figures to quote."
            )

    def add(self, method: str, event: Any, kept: np.ndarray) -> None:
        """Add the current event to the rates of `method`, given the indices that it `kept`."""
        rates = self.tallies[method].rates
        found = self._count(rates, event, kept)
        if (simulated := self._simulated) is not None:
            rates["efficiency"].add_event(simulated.among(found), simulated.eta, simulated.pt)

    def results(
        self,
        title: str,
        definitions: str,
        headlines: list[Headline],
        exhibits: list[Table | Plot],
        metrics: Mapping[str, float] = {},
    ) -> Results:
        """Make the section of the report, once `measure` has run to its end.

        Args:
            title: The section's title.
            definitions: The caption that explains the rates.
            headlines: The numbers for the top of the report.
            exhibits: Further tables and plots, which go between the rates and the times.
            metrics: Further metrics.
        """
        name = self._name
        if self._simulated is not None:
            definitions += _EFFICIENCY
        tables, rates = rate_tables(name, self.tallies, definitions)
        times, milliseconds = time_table(name, self.tallies, self._events)
        sizes = {
            f"{name}/events": self._events,
            f"{name}/particles": self._particles,
            f"{name}/unjudged": self._unjudged,
        }
        all_metrics = {**rates, **metrics, **milliseconds, **sizes}
        return Results(title, self._summary(), all_metrics, [*tables, *exhibits, times], headlines)

    def _summary(self) -> str:
        summary = f"Events: {self._events}, {self._origin} Particles: {self._particles}."
        if self._unjudged:
            summary += (
                f" {self._unjudged:,} {self._name} were unlike the training, and kept unjudged."
            )
        if np.isfinite(self._writer_cut):
            caveat = (
                f"The files may lack tracks that the CKF found: every figure counts only the "
                f"particles above {self._writer_cut:.2f} GeV, and says nothing of slower ones. "
                "Write the tracks with CsvTrackWriter(ptMin=0, nMeasurementsMin=0)."
            )
            log.warning(caveat)
            summary += f" {caveat}"
        return summary

    def _read_simulated(self, file: Path, event: Any) -> Particles | None:
        """Read the event's simulated particles. Without them, the efficiency is given up."""
        try:
            if found := partner(file, PARTICLE_STEMS):
                widest = np.abs(event.findable_eta).max(initial=0)
                return read_particles(found, event.edge.lowest, widest)
        except InputError as error:
            log.warning("The report has no efficiency against simulated particles. %s", error)
        for tally in self.tallies.values():
            tally.rates.pop("efficiency", None)
        return None

    def _add_event(self, event: Any) -> None:
        candidates = event.candidates
        if not self._events:  # compiling and loading are not a step's time
            self._model.judge(candidates, Stopwatch())
            for baseline in self._baselines.values():
                baseline.select(event, Stopwatch())
        verdict = self._model.judge(candidates, self.tallies[MODEL].stopwatch)
        self.add(MODEL, event, verdict.kept)
        for method, baseline in self._baselines.items():
            self.add(method, event, baseline.select(event, self.tallies[method].stopwatch))
        self.latest_scores = self._model.scores_behind(verdict, candidates)
        self.scores.add_event(self.latest_scores, event.labels)
        self._events += 1
        self._particles += len(event.findable_eta)
        self._unjudged += verdict.unjudged_count
        if event.edge.is_writers:
            self._writer_cut = min(self._writer_cut, event.edge.lowest)


def recipe_title(recipe: str | Path | None) -> str:
    """Return the title of the baseline "ACTS's recipe", which is ACTS's own ML method.

    The title names the network's file, or says "retrained" for None, the shipped network.
    """
    return f"ACTS's recipe ({'retrained' if recipe is None else Path(recipe).name})"
