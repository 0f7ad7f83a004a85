"""What track solvers and seed filters have in common."""

import json
import logging
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from typing_extensions import override

from recolab.errors import InputError
from recolab.runs.model import Model
from recolab.sources.identity import group_rows, identity_headings
from recolab.sources.reading import ReadLog
from recolab.tracking.models.networks import OnnxNetwork, Ranker, RowNetwork
from recolab.tracking.readers import files

log = logging.getLogger(__name__)

Candidates = TypeVar("Candidates")  # one event's `Tracks` or `Seeds`
SeenEvents = Mapping[str, Sequence[str]]  # under "training" and "validation", events' fingerprints


class Stopwatch:
    """Sums the CPU time of named steps, each timed by `with stopwatch("step"):`.

    Attributes:
        seconds: By step, this process's CPU time so far. Other programs' load does not count.
    """

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, step: str) -> Iterator[None]:
        """Add the time of the `with` block to that of this `step`."""
        start = time.process_time()
        yield
        self.seconds[step] += time.process_time() - start


@dataclass(frozen=True)
class Verdict:
    """What a model decided on one event's candidates.

    Attributes:
        kept: The indices of the kept candidates, ascending.
        unjudged: By cause, the indices of the kept candidates that were unlike the training data,
            so that a network was not allowed to drop them. For seeds the causes are "field",
            "detector" and "low_pt". For tracks they are "detector", where the hand rule ranked the
            whole event, and "length", where only the removal of fakes was left out.
        scores: The ranker's scores of all candidates, if the selection happened to compute them.
    """

    kept: np.ndarray
    unjudged: dict[str, np.ndarray] = field(default_factory=dict)
    scores: np.ndarray | None = None

    @property
    def unjudged_count(self) -> int:
        """The number of unjudged candidates, of all causes."""
        return sum(map(len, self.unjudged.values()))


class Selector(Model, ABC, Generic[Candidates]):
    """A network that ranks an event's tracks or seeds, and the steps that then select among them.

    Use `predict` for files and DataFrames, and `select` for one event.

    Args:
        ranker: The network, which has the interface that ACTS's C++ can run.
        seen_events: The fingerprints (hashes of the files) of the "training" and the "validation"
            events, by which an evaluation distinguishes them from new events.
        trained_on: The fields of the model's `coverage`. Training fills in this and `seen_events`.

    Attributes:
        coverage: The `TrackCoverage` or `SeedCoverage` that describes the training's candidates, or
            None if the model has no such record.
    """

    INPUTS: ClassVar[Sequence[str]]  # the names of the ranker's input columns
    ACTS_FILE_NAME: ClassVar[str]  # of the ONNX file that ACTS's example chain loads
    KEY: ClassVar[str]  # the column that numbers an event's candidates
    STEMS: ClassVar[Sequence[str]]  # of the files that the model reads
    OUTPUT_STEM: ClassVar[str]  # of the files that `recolab predict` writes
    COVERAGE: ClassVar[Any]  # the class of `coverage`
    # The arguments that an ONNX file's metadata has, and their values for a file without.
    ONNX_METADATA: ClassVar[Mapping[str, Any]] = {"trained_on": None}

    def __init__(
        self,
        ranker: RowNetwork,
        seen_events: SeenEvents | None,
        trained_on: Mapping[str, Any] | None,
    ) -> None:
        super().__init__()
        self.ranker: Ranker = ranker
        self.remember_training(seen_events, trained_on)
        self._warned: set[str] = set()

    def remember_training(
        self, seen_events: SeenEvents | None, trained_on: Mapping[str, Any] | None
    ) -> None:
        """Set `seen_events` and `coverage` from these two arguments of the constructor.

        Any earlier values are replaced, not extended. Later checkpoints store the new ones.
        """
        self.arguments |= {"seen_events": seen_events, "trained_on": trained_on}
        self.seen_events = seen_events or {"training": [], "validation": []}
        self.coverage: Any = None if trained_on is None else self.COVERAGE(**trained_on)

    @override
    def config_names(self, model: str) -> tuple[str, str, str]:
        field = model.partition("_")[0]
        return field, model, field

    def idle_settings(self, command: str, source: object) -> dict[str, str]:
        """Map each setting under `model` that the loaded model cannot use to the reason."""
        idle: dict[str, str] = {}
        if self.coverage is None:
            idle["min_pt"] = "on a model with no record of the pT that it was trained on"
        if isinstance(self.ranker, OnnxNetwork):
            of_networks = ("hidden", "rounds", "sieve", "clean")
            idle |= dict.fromkeys(of_networks, "with an ONNX file as the checkpoint")
        return idle

    @abstractmethod
    def read(
        self, source: files.Rows, track_stems: Sequence[str]
    ) -> tuple[Candidates, pd.DataFrame]:
        """Read one event's `Tracks` or `Seeds`, and the table's rows in the same order.

        Args:
            source: The event's CSV file, or a DataFrame with that file's columns.
            track_stems: The names under which a seed filter looks for the event's track file.
        """

    @abstractmethod
    def select_unchecked(self, candidates: Candidates, stopwatch: Stopwatch) -> np.ndarray:
        """Select as ACTS's C++ would, with no check that the event is like the training data.

        Returns:
            The indices of the kept candidates, ascending.
        """

    @abstractmethod
    def judge(self, candidates: Candidates, stopwatch: Stopwatch) -> Verdict:
        """Select among one event's candidates, and time the steps on the `stopwatch`.

        This is `select` with a fuller result. Candidates that are unlike the training data are
        treated cautiously, as `SeedFilter` and `TrackSolver` describe, and are listed in
        `Verdict.unjudged`. A model logs a warning only once for each cause.
        """

    def scores(self, candidates: Any) -> np.ndarray:
        """Compute the ranker's score for each of one event's candidates. Higher is better.

        recolab's own rankers give scores from 1e-6 to 1. A `BestFirstSolver` selects by its
        reranker's scores, not by these.
        """
        return self.ranker.score(candidates.features)

    def scores_behind(self, verdict: Verdict, candidates: Any) -> np.ndarray:
        """Return `scores(candidates)`, without computing them again if the verdict has them."""
        return self.scores(candidates) if verdict.scores is None else verdict.scores

    def select(self, candidates: Any, stopwatch: Stopwatch | None = None) -> np.ndarray:
        """Choose the candidates of one event that are to be kept.

        Args:
            candidates: The event's `Tracks` or `Seeds`, its CSV file, or a DataFrame with that
                file's columns. A seed filter also takes an array (seeds, 14).
            stopwatch: If given, the CPU time of each step is added to it.

        Returns:
            The indices of the kept candidates, ascending. For a file, they index its rows after
            sorting by `track_id` or `seed_id`.
        """
        if isinstance(candidates, str | Path | pd.DataFrame):
            candidates, _ = self.read(candidates, files.TRACK_STEMS)
        return self.judge(candidates, stopwatch or Stopwatch()).kept

    def predict(self, source: files.Rows, skip_bad_events: bool = False) -> pd.DataFrame:
        """Score and select the candidates of any number of events. No truth is needed.

        Args:
            source: A file, a folder or a glob of ACTS's CSV files. Or a DataFrame with their
                columns, and with `event` and perhaps `run` if it holds several events.
            skip_bad_events: Whether to log an unreadable file and go on, rather than stop.

        Returns:
            A row for each candidate, with the ranker's `score`, whether it is `kept`, and
            `unjudged`: its cause in `Verdict.unjudged`, or "". Rows from files also have `file`,
            `event` and the candidate's id. For a DataFrame, the rows have its order, its index and
            any `file`, `run`, `lumi` and `event` columns, but not its features.

        Raises:
            InputError: If no file is found, the input is damaged or lacks a column, or an event has
                an id twice.
        """
        if isinstance(source, pd.DataFrame):
            return self._predict_frame(source)
        events = self.judge_files(files.find_events(source, self.STEMS), ReadLog(skip_bad_events))
        return pd.concat([self.tabulate(*event) for event in events], ignore_index=True)

    def judge_files(
        self,
        event_files: Sequence[Path],
        read_log: ReadLog,
        track_stems: Sequence[str] = files.TRACK_STEMS,
    ) -> Iterator[tuple[Path, Candidates, pd.DataFrame, Verdict]]:
        """Read and `judge` each file in order, leaving out the bad files that `read_log` skips.

        Yields:
            The file, the candidates and rows that `read` gives for it, and the verdict.
        """
        events = files.read_each(event_files, lambda file: self.read(file, track_stems), read_log)
        for file, (candidates, rows) in events:
            yield file, candidates, rows, self.judge(candidates, Stopwatch())

    def tabulate(
        self, file: Path, candidates: Candidates, rows: pd.DataFrame, verdict: Verdict
    ) -> pd.DataFrame:
        """Turn one item of `judge_files` into the table that `predict` gives for that file."""
        ids = rows[self.KEY].reset_index(drop=True)
        names = pd.DataFrame({"file": str(file), "event": files.event_number(file)}, ids.index)
        return names.join(ids).join(self._answers(candidates, verdict))

    @classmethod
    def with_ranker(cls, ranker: Ranker, **arguments: Any) -> Self:
        """Make a model that selects as this class does, but by the scores of another `ranker`.

        Any further networks of the class would be untrained, so they are None and are not used.

        Args:
            ranker: The network, from PyTorch or from an ONNX file.
            arguments: Those of the constructor.
        """
        selector = cls(**arguments)
        for name, _ in list(selector.named_children()):
            setattr(selector, name, None)
        del selector.ranker  # PyTorch would accept only a module in its place
        selector.ranker = ranker
        return selector

    @classmethod
    def from_onnx(cls, file: Path, arguments: Mapping[str, Any]) -> Self:
        """Make a model whose ranker is an ONNX file. This is an `importer=` of `recolab.load`.

        Args:
            file: A network with ACTS's interface: one of ACTS's own, or an exported `model.onnx`.
            arguments: Those of the constructor. Unless None, they override the file's metadata.

        Raises:
            InputError: If the file is damaged, or takes another number of inputs.
        """
        ranker = OnnxNetwork(file, len(cls.INPUTS))
        metadata = ranker.session.get_modelmeta().custom_metadata_map
        stored = {
            name: json.loads(metadata[name]) if name in metadata else default
            for name, default in cls.ONNX_METADATA.items()
        }
        given = {name: value for name, value in arguments.items() if value is not None}
        return cls.with_ranker(ranker, **stored | given)

    def onnx_metadata(self) -> dict[str, str]:
        """Return the arguments to store in an exported file for `from_onnx`, each as JSON text."""
        return {name: json.dumps(self.arguments[name]) for name in self.ONNX_METADATA}

    @property
    def network(self) -> RowNetwork:
        """The ranker as a PyTorch module. For an ONNX file's ranker, this raises `InputError`."""
        if isinstance(self.ranker, OnnxNetwork):
            raise InputError(f"{self.ranker.file} is ONNX already. Give a training's folder.")
        return self.ranker

    def ranker_for_acts(self) -> Ranker:
        """Return the network that `model.onnx` holds, which is what ACTS's C++ will run."""
        return self.ranker

    def _warn(self, cause: str, message: str) -> None:
        """Log a warning once for each cause, since a Sequencer asks at every event."""
        if cause not in self._warned:
            self._warned.add(cause)
            log.warning(message)

    def _warn_if_unrecorded(self) -> None:
        if self.coverage is None:
            self._warn(
                "unrecorded",
                "This model has no record of what it was trained on, so it cannot notice another "
                "field, geometry or pT threshold, and would then lose particles. A new training "
                "has one.",
            )

    def _predict_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        keys = frame[list(identity_headings(map(str, frame.columns)).values())]
        events = group_rows(keys)[0] if keys.size else np.zeros(len(frame), int)
        by_event = list(pd.Series(events).groupby(events).indices.values())
        tables = []
        for positions in by_event or [np.zeros(0, int)]:  # an empty frame still gets the columns
            if self.KEY in frame:
                ids = frame[self.KEY].iloc[positions]
                if ids.duplicated().any():
                    raise InputError(
                        f"A {self.KEY} comes twice. Give the DataFrame an event column, and a run "
                        "column if runs share event numbers."
                    )
                positions = positions[ids.argsort()]  # ties fall as they do in a file
            candidates, _ = self.read(frame.iloc[positions], ())
            verdict = self.judge(candidates, Stopwatch())
            tables.append(self._answers(candidates, verdict).set_axis(positions))
        answers = pd.concat(tables).sort_index()
        return keys.assign(**{name: column.to_numpy() for name, column in answers.items()})

    def _answers(self, candidates: Any, verdict: Verdict) -> pd.DataFrame:
        """Make the columns `score`, `kept` and `unjudged` of one event."""
        kept, causes = np.zeros(len(candidates), bool), np.full(len(candidates), "", object)
        kept[verdict.kept] = True
        for cause, positions in verdict.unjudged.items():
            causes[positions] = cause
        scores = self.scores_behind(verdict, candidates)
        return pd.DataFrame({"score": scores, "kept": kept, "unjudged": causes})
