"""The base class of the jets' evaluators, and the section of the report that each one fills."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from recolab.errors import InputError
from recolab.jets.data.pileup import grid_obstacle
from recolab.jets.evaluation.baselines import Rivals
from recolab.jets.models.clustering import Algorithm, is_dense, size_faults
from recolab.jets.models.sample import Sample
from recolab.jets.source import JetSource
from recolab.runs.reporting.estimates import Estimate, Measurement
from recolab.runs.reporting.scoreboard import Scoreboard, with_error
from recolab.runs.results import Headline, Plot, Results, Table
from recolab.settings import check_count

log = logging.getLogger(__name__)

SLOW_DENSE = 2000  # particles; beyond this, an algorithm that `is_dense` takes seconds an event
NO_HARD_COLLISIONS = "on these events, which lack the true particles of the hard collision"


@dataclass(frozen=True, kw_only=True)
class Study(ABC):
    """An evaluator that compares a jet algorithm with its baselines on a source's samples.

    A subclass sets `title` and implements `fill`.

    Attributes:
        title: The heading of the study's section in the report.
        needs: "partons" or "bosons", if the study uses only the samples that have that truth.
        rivals: The baselines.
        events: The most events to take from the start of each sample; None for all.
    """

    title: ClassVar[str]
    needs: ClassVar[str] = ""

    rivals: Rivals = field(default_factory=Rivals)
    events: int | None = None

    def __post_init__(self) -> None:
        if self.events is not None:
            check_count(f"evaluator.{self.name}.events", self.events)

    @property
    def name(self) -> str:
        """The study's key under `evaluator.`, such as "peaks"."""
        return type(self).__name__.lower()

    def __call__(self, model: Algorithm, source: JetSource) -> Results:
        """Run the study on the algorithm `model`, and return its section of the report.

        Raises:
            InputError: If the study has a `skip_reason` for this source, or if a sample's weights
                add up to zero.
        """
        self.check_applies(source)
        samples = [
            sample.head(self.events)
            for sample in source.samples
            if not self.needs or self.needs in sample.truth
        ]
        if not samples:
            return Results(self.title, f"Not measured: these events have no {self.needs}.")
        if any(abs(s.weights.sum()) <= 1e-6 * abs(s.weights).sum() for s in samples):
            raise InputError(
                "The events' weights add up to zero, so they have no means. To ignore the "
                "weights, add data.reader.weight=null."
            )
        algorithms = self.rivals.with_model(model)
        model_name, *baseline_names = algorithms
        for name in baseline_names:
            if any(size_faults(sample.counts, algorithms[name]) for sample in samples):
                log.warning("The baseline %s is left out: these events are too large for it.", name)
                del algorithms[name]
        drawn = {model_name: model} | self.rivals.drawn()
        section = Section(model, source, samples, algorithms, drawn)
        summary = " ".join([self.fill(section), *sorted(section.remarks)])
        return Results(self.title, summary, section.metrics, section.exhibits, section.headlines)

    @abstractmethod
    def fill(self, section: "Section") -> str:
        """Add the study's metrics, tables and figures to `section`, and return its summary."""

    def skip_reason(self, source: JetSource) -> str:
        """Say why the study does not apply to `source`, in words that follow "has no effect".

        Returns:
            The reason, or "" if the study applies.
        """
        if self.needs and not any(self.needs in truth for truth in source.truths):
            return f"on these events, which have no {self.needs} to judge jets by"
        return ""

    def check_applies(self, source: JetSource) -> None:
        """Raise an `InputError` if the study has a `skip_reason` for `source`."""
        if reason := self.skip_reason(source):
            raise InputError(f"The evaluator {self.name} has no effect {reason}.")


@dataclass
class Section:
    """What a study works on, and what it has found so far.

    Attributes:
        model: The algorithm that is judged.
        source: Where the samples come from.
        samples: The samples that the study applies to, cut down to its `events`.
        algorithms: By name, the model and then every baseline.
        drawn: By name, the model and then the few baselines for figures and the slower studies.
        metrics: The scores by name.
        exhibits: The tables and figures, in the report's order.
        headlines: The scores that open the report.
        remarks: Sentences that follow the summary.
    """

    model: Algorithm
    source: JetSource
    samples: list[Sample]
    algorithms: dict[str, Algorithm]
    drawn: dict[str, Algorithm]
    metrics: dict[str, float] = field(default_factory=dict)
    exhibits: list[Table | Plot] = field(default_factory=list)
    headlines: list[Headline] = field(default_factory=list)
    remarks: set[str] = field(default_factory=set)

    @property
    def model_name(self) -> str:
        """The model's key in `algorithms` and `drawn`."""
        return next(iter(self.algorithms))

    def drawn_for(self, sample: Sample) -> dict[str, Algorithm]:
        """Return the algorithms of `drawn` for which the sample's events are not too large.

        Each one that is left out adds a sentence to `remarks`.
        """
        usable = {}
        for name, algorithm in self.drawn.items():
            is_slow = is_dense(algorithm) and sample.counts.max() > SLOW_DENSE
            if is_slow or size_faults(sample.counts, algorithm):
                self.remarks.add(f"{name} is left out where pile-up makes events too large for it.")
            else:
                usable[name] = algorithm
        return usable

    def board(self, prefix: str, keys: tuple[str, ...] = ("sample", "algorithm")) -> Scoreboard:
        """Start a `Scoreboard` whose scores join this section's metrics under `prefix`."""
        return Scoreboard(prefix, keys, self.metrics)

    def show(self, *exhibits: Table | Plot) -> None:
        """Add tables and figures to the section."""
        self.exhibits += exhibits

    def headline(
        self,
        name: str,
        scores: Mapping[str, Estimate | Measurement],
        lower_wins: bool = False,
        unit: str = "%",
    ) -> None:
        """Add a headline with the model's score beside the best baseline's.

        Nothing is added if the model's score is missing or NaN.

        Args:
            name: What the score measures.
            scores: By algorithm, the model first.
            lower_wins: Whether the best score is the nearest to zero, rather than the farthest.
            unit: Follows each number. With "%", the scores are shares and are shown times 100.
        """
        if self.model_name not in scores or math.isnan(scores[self.model_name].value):
            return
        scale = 100 if unit == "%" else 1
        shown = {k: with_error(scale * s.value, scale * s.error) + unit for k, s in scores.items()}
        _, *baselines = scores
        baselines.sort(key=lambda k: abs(scores[k].value), reverse=not lower_wins)
        best = (baselines[0], shown[baselines[0]]) if baselines else ()
        self.headlines.append(Headline(name, shown[self.model_name], *best))


def area_obstacle(source: JetSource) -> str:
    """Return a `skip_reason` if area subtraction is impossible for `source`, and else ""."""
    why = grid_obstacle(source.whole, source.max_eta)
    return f"here: area subtraction {why}" if why else ""
