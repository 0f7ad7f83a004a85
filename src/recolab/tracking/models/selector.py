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

from recolab.errors import InputError
from recolab.runs.model import Model
from recolab.sources.identity import group_rows, identity_headings
from recolab.sources.reading import ReadLog
from recolab.tracking.models.networks import OnnxNetwork, Ranker, RowNetwork
from recolab.tracking.readers import files

log = logging.getLogger(__name__)

Candidates = TypeVar("Candidates")
SeenEvents = Mapping[str, Sequence[str]]


class Stopwatch:
    """`with stopwatch("step"):` adds to `seconds["step"]`. Other programs' load does not count."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, step: str) -> Iterator[None]:
        start = time.process_time()
        yield
        self.seconds[step] += time.process_time() - start


@dataclass(frozen=True)
class Verdict:
    """Positions among an event's candidates, ascending."""

    kept: np.ndarray
    # By cause, the kept ones that were unlike the training, and so had no network's word.
    unjudged: dict[str, np.ndarray] = field(default_factory=dict)
    scores: np.ndarray | None = None  # the ranker's, of all candidates, if the selection had them

    @property
    def unjudged_count(self) -> int:
        return sum(map(len, self.unjudged.values()))


class Selector(Model, ABC, Generic[Candidates]):
    """A `ranker` that ACTS's C++ can run, and the steps that turn its scores into a selection.

    `seen_events` has the fingerprints of the `training` and `validation` events, so that an
    evaluation can tell them from new ones. `trained_on` describes their candidates.
    """

    INPUTS: ClassVar[Sequence[str]]
    ACTS_FILE_NAME: ClassVar[str]
    KEY: ClassVar[str]  # the column that numbers an event's candidates
    STEMS: ClassVar[Sequence[str]]
    OUTPUT_STEM: ClassVar[str]
    COVERAGE: ClassVar[Any]
    OF_SELECTION: ClassVar[Sequence[str]] = ()  # the settings that no ONNX file holds
    # The arguments that an ONNX file's metadata has, and their values for a file without.
    NOTED: ClassVar[Mapping[str, Any]] = {"trained_on": None}

    def __init__(
        self,
        ranker: RowNetwork,
        seen_events: SeenEvents | None,
        trained_on: Mapping[str, Any] | None,
    ) -> None:
        super().__init__()
        self.ranker: Ranker = ranker
        self.remember(seen_events, trained_on)
        self._warned: set[str] = set()

    def remember(
        self, seen_events: SeenEvents | None, trained_on: Mapping[str, Any] | None
    ) -> None:
        self.arguments |= {"seen_events": seen_events, "trained_on": trained_on}
        self.seen_events = seen_events or {"training": [], "validation": []}
        self.coverage: Any = None if trained_on is None else self.COVERAGE(**trained_on)

    def config_names(self, model: str) -> tuple[str, str, str]:
        field = model.partition("_")[0]
        return field, model, field

    def idle_settings(self, command: str, data: object) -> dict[str, str]:
        idle = dict.fromkeys(self.OF_SELECTION if command == "export" else (), "on an ONNX file")
        if isinstance(self.ranker, OnnxNetwork):
            idle |= dict.fromkeys(
                ("hidden", "rounds", "clean"), "with an ONNX file as the checkpoint"
            )
        return idle

    @abstractmethod
    def read(self, source: Any, track_stems: Sequence[str]) -> tuple[Candidates, pd.DataFrame]:
        """An event's candidates and their rows, from its file, a DataFrame or themselves."""

    @abstractmethod
    def choose(self, candidates: Candidates, stopwatch: Stopwatch) -> np.ndarray:
        """The kept positions, ascending, by the networks' word alone, as in ACTS's C++."""

    @abstractmethod
    def judge(self, candidates: Candidates, stopwatch: Stopwatch) -> Verdict:
        """As `choose`, but what is unlike the training is kept, with a warning."""

    def scores(self, candidates: Any) -> np.ndarray:
        """The ranker's, for one event."""
        return self.ranker.score(candidates.features)

    def scores_behind(self, verdict: Verdict, candidates: Any) -> np.ndarray:
        return self.scores(candidates) if verdict.scores is None else verdict.scores

    def select(self, candidates: Any, stopwatch: Stopwatch | None = None) -> np.ndarray:
        """The positions of one event's kept candidates, ascending."""
        if isinstance(candidates, str | Path | pd.DataFrame):
            candidates, _ = self.read(candidates, files.TRACK_STEMS)
        return self.judge(candidates, stopwatch or Stopwatch()).kept

    def predict(self, source: files.Rows, skip_bad_events: bool = False) -> pd.DataFrame:
        """A row for each candidate in a file, folder, glob or DataFrame, with `score`, `kept` and
        `unjudged`: the cause, if it was kept without the network's word.
        """
        if isinstance(source, pd.DataFrame):
            return self._predict_frame(source)
        found = files.find_events(source, self.STEMS)
        tables = [
            pd.DataFrame({"file": str(file), "event": files.event_number(file)}, rows.index)
            .join(rows[self.KEY])
            .join(self._table(candidates, verdict).set_axis(rows.index))
            for file, candidates, rows, verdict in self.judge_files(found, ReadLog(skip_bad_events))
        ]
        return pd.concat(tables, ignore_index=True)

    def judge_files(
        self,
        event_files: Sequence[Path],
        read_log: ReadLog,
        track_stems: Sequence[str] = files.TRACK_STEMS,
    ) -> Iterator[tuple[Path, Candidates, pd.DataFrame, Verdict]]:
        events = files.read_each(event_files, lambda file: self.read(file, track_stems), read_log)
        for file, (candidates, rows) in events:
            yield file, candidates, rows, self.judge(candidates, Stopwatch())

    @classmethod
    def around(cls, ranker: Ranker, **arguments: Any) -> Self:
        """This selection with another's ranker. Its further networks, being untrained, are None."""
        selector = cls(**arguments)
        for name, _ in list(selector.named_children()):
            setattr(selector, name, None)
        del selector.ranker  # PyTorch would accept only a module in its place
        selector.ranker = ranker
        return selector

    @classmethod
    def from_onnx(cls, file: Path, arguments: Mapping[str, Any]) -> Self:
        ranker = OnnxNetwork(file, len(cls.INPUTS))
        notes = ranker.session.get_modelmeta().custom_metadata_map
        noted = {n: json.loads(notes[n]) if n in notes else old for n, old in cls.NOTED.items()}
        given = {name: value for name, value in arguments.items() if value is not None}
        return cls.around(ranker, **noted | given)

    def onnx_metadata(self) -> dict[str, str]:
        """For `from_onnx`, as an ONNX file's metadata."""
        return {name: json.dumps(self.arguments[name]) for name in self.NOTED}

    @property
    def network(self) -> RowNetwork:
        """The ranker, for what only PyTorch can do with it."""
        if isinstance(self.ranker, OnnxNetwork):
            raise InputError(f"{self.ranker.file} is ONNX already. Give a training's folder.")
        return self.ranker

    def ranker_for_acts(self) -> Ranker:
        """What `model.onnx` holds."""
        return self.ranker

    def _warn(self, cause: str, message: str) -> None:
        """Once for each cause, since a Sequencer asks at every event."""
        if cause not in self._warned:
            self._warned.add(cause)
            log.warning(message)

    def _has_coverage(self) -> bool:
        if self.coverage is None:
            self._warn(
                "unrecorded",
                "This model has no record of what it was trained on, so it cannot notice another "
                "field, geometry or pT threshold, and would then lose particles. A new training "
                "has one.",
            )
        return self.coverage is not None

    def _predict_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        keys = frame[list(identity_headings(map(str, frame.columns)).values())]
        events = group_rows(keys)[0] if keys.size else np.zeros(len(frame), int)
        tables = []
        for positions in pd.Series(events).groupby(events).indices.values() or [events]:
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
            tables.append(self._table(candidates, verdict).set_axis(positions))
        return keys.assign(**{n: c.to_numpy() for n, c in pd.concat(tables).sort_index().items()})

    def _table(self, candidates: Any, verdict: Verdict) -> pd.DataFrame:
        kept, causes = np.zeros(len(candidates), bool), np.full(len(candidates), "", object)
        kept[verdict.kept] = True
        for cause, positions in verdict.unjudged.items():
            causes[positions] = cause
        scores = self.scores_behind(verdict, candidates)
        return pd.DataFrame({"score": scores, "kept": kept, "unjudged": causes})
