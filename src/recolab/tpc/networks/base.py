"""What all TPC networks share: preprocessing, the choice of engine, the head and the ONNX form."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, NamedTuple, Self

import numpy as np
import onnx
import pandas as pd
import torch
from scipy.special import softmax

from recolab.errors import InputError
from recolab.runs.model import Model
from recolab.sparse import MAX_COORDINATE, CoordinateRangeError, Linear, SparseTensor, TorchTensor
from recolab.sparse.onnx.graph import FLOAT, INT64, Graph, Value
from recolab.tpc.detector import Detector, DetectorLike, known_detectors
from recolab.tpc.events import Events
from recolab.tpc.networks.inputs import INPUTS, Inputs

BATCH_EVENTS = 1024
BATCH_HITS = 20_000
TOO_FAR = "has a hit too far out for this network's voxels; check that its lengths are in mm"


class Output(NamedTuple):
    embedding: torch.Tensor  # (events, width)
    logits: torch.Tensor  # (events, classes); no columns if the network is not a classifier


class Inferred(NamedTuple):
    embeddings: np.ndarray
    logits: np.ndarray


class EventNetwork(Model):
    """A subclass builds its layers and defines `encode`.

    `inputs` names a `kind` of preprocessing and its settings. `data.model_arguments()` supplies
    `detector`, `classes` and `seen`, the fingerprints of the events that training uses.
    """

    def __init__(
        self,
        width: int,
        *,
        inputs: Mapping[str, Any],
        detector: DetectorLike = "gadget2",
        classes: Sequence[str] = (),
        seen: torch.Tensor | None = None,
        engine: str = "builtin",
    ) -> None:
        super().__init__()
        _check_engine(engine)
        self.width = width
        self.inputs = _build_inputs(**inputs)
        self.detector = self.arguments["detector"] = Detector.of(detector)
        self.classes = list(classes)
        self.seen = np.empty(0, np.int64) if seen is None else seen.numpy()
        self.engine = engine
        self.final = Linear(width, len(classes)) if classes else None

    def config_names(self, model: str) -> tuple[str, str, str]:
        return "tpc", "tpc", self.detector.name

    def encode(self, x: SparseTensor) -> SparseTensor:
        """From `inputs.channels` features a site to `width` features an event."""
        raise NotImplementedError

    def embed(self, events: Events) -> np.ndarray:
        """(events, width), row for row."""
        return self.infer(events).embeddings

    def predict(self, events: Events) -> pd.DataFrame:
        """A row an event, as in the `events.csv` of `recolab predict`."""
        return self.describe(events, self.infer(events))

    def describe(self, events: Events, inferred: Inferred) -> pd.DataFrame:
        rows = events.identity().assign(hits=events.lengths)
        if not self.classes:
            return rows
        columns = [f"p_{name}" for name in self.classes]
        answers = pd.DataFrame(softmax(inferred.logits, axis=1), columns=columns)
        answers.insert(0, "prediction", np.array(self.classes)[inferred.logits.argmax(axis=1)])
        return rows.join(answers[events.lengths > 0])  # an empty event is of no class

    def infer(self, events: Events) -> Inferred:
        """In batches, on the network's own device, and in evaluation mode whatever its own."""
        if not isinstance(events, Events):
            raise InputError(f"Give what recolab.tpc.read returns, not a {type(events).__name__}.")
        network = self.suited_to(events)
        embeddings = np.empty((len(events), self.width), np.float32)
        logits = np.empty((len(events), len(self.classes)), np.float32)
        done = 0
        with self.inferring():
            for batch in events.batches(BATCH_EVENTS, BATCH_HITS):
                try:
                    output = network(*self._tensors(batch))
                except CoordinateRangeError as error:
                    raise InputError(f"{batch.name(error.event)} {TOO_FAR}.") from error
                rows = slice(done, done := done + len(batch))
                embeddings[rows], logits[rows] = (part.float().cpu() for part in output)
        return Inferred(embeddings, logits)

    def too_far(self, events: Events) -> np.ndarray:
        """Which events have a hit beyond the reach of this network's voxels."""
        network, far = self.suited_to(events), np.zeros(len(events), bool)
        # Voxels count from 0 or from one of the event's hits, so most events plainly fit.
        finest = (
            self.inputs.voxel
            * min(network.detector.cell, 1)
            / max(*network.detector.paper_scale, 1)
        )
        distant = (
            np.abs(events.points[:, :3]).max(axis=1, initial=0) > 0.4 * MAX_COORDINATE * finest
        )
        for row in np.unique(events.starts.searchsorted(np.flatnonzero(distant), "right") - 1):
            try:
                self.voxelize(*self._tensors(events[row : row + 1]), network.detector)
            except CoordinateRangeError:
                far[row] = True
        return far

    def _tensors(self, events: Events) -> tuple[torch.Tensor, torch.Tensor]:
        points, lengths = map(torch.from_numpy, (events.points, events.lengths))
        return points.to(self.device), lengths.to(self.device)

    def forward(self, points: torch.Tensor, lengths: torch.Tensor, fitting: bool = False) -> Output:
        """`points` is (hits, 4) as read, and `lengths` counts each event's hits."""
        return self.forward_voxels(self.voxelize(points, lengths, self.detector, fitting))

    def voxelize(
        self, points: torch.Tensor, lengths: torch.Tensor, detector: Detector, fitting: bool = False
    ) -> TorchTensor:
        events = torch.repeat_interleave(lengths, output_size=len(points))
        return self.inputs(points, events, len(lengths), detector, fitting)

    def forward_voxels(self, x: TorchTensor) -> Output:
        if self.engine == "minkowski":
            from recolab.sparse.minkowski import to_minkowski

            pooled = self.encode(to_minkowski(x))
        else:
            pooled = self.encode(x)
        logits = self.final(pooled).features if self.final else pooled.features[:, :0]
        return Output(pooled.features, logits)

    def to_onnx(self) -> onnx.ModelProto:
        graph = Graph()
        points = graph.input("points", FLOAT, ["hits", 4])
        lengths = graph.input("lengths", INT64, ["events"])
        events = _event_of_each_hit(points, lengths)
        pooled = self.encode(
            self.inputs.write_onnx(points, events, lengths.length(), self.detector)
        )
        outputs = {"embedding": (pooled.features, ("events", self.width))}
        if self.final:
            outputs["logits"] = (self.final(pooled).features, ("events", len(self.classes)))
        return graph.finish(outputs)

    def on(self, detector: DetectorLike) -> Self:
        """The same weights behind that detector's preprocessing."""
        if (detector := Detector.of(detector)) == self.detector:
            return self
        view = copy.copy(self)
        view.detector, view.arguments = detector, self.arguments | {"detector": detector}
        if detector.name != self.detector.name and detector.name in known_detectors():
            vars(view)["card"] = replace(self.card, data=detector.name)
        return view

    def suited_to(self, events: Events) -> Self:
        """For the events' detector. Where they only name this network's, its own numbers stay."""
        theirs, name = events.detector, self.detector.name
        is_named = name in known_detectors() and theirs == Detector.of(name)
        return self if theirs is None or is_named else self.on(theirs)

    def untrained(self, seed: int) -> Self:
        """A twin with the same layers and preprocessing, and new random weights."""
        twin = copy.deepcopy(self)
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            for module in twin.modules():
                if callable(reset := getattr(module, "reset_parameters", None)):
                    reset()
        return twin.eval()

    def has_seen(self, events: Events) -> np.ndarray:
        """Which events were trained or validated on, from whatever file they now come."""
        return np.isin(events.fingerprints(), self.seen)


def _build_inputs(kind: str, **settings: Any) -> Inputs:
    if kind not in INPUTS:
        raise InputError(f"model.inputs.kind is one of {', '.join(INPUTS)}, not '{kind}'.")
    if not settings["voxel"] > 0:
        raise InputError(f"model.inputs.voxel must be positive, not {settings['voxel']}.")
    return INPUTS[kind](**settings)


def _check_engine(engine: str) -> None:
    if engine not in ("builtin", "minkowski"):
        raise InputError(f"model.engine is builtin or minkowski, not '{engine}'.")
    if engine == "minkowski" and find_spec("MinkowskiEngine") is None:
        raise InputError(
            "MinkowskiEngine is not installed. Build it with scripts/build_minkowski.sh, or use "
            "model.engine=builtin, which computes the same from the same weights."
        )


def _event_of_each_hit(points: Value, lengths: Value) -> Value:
    """`repeat_interleave`: mark the row at which each event ends, and count the marks."""
    graph = points.graph
    total = graph.op("ReduceSum", lengths)
    valid = graph.op(
        "Concat",
        graph.op("Equal", total, points.length()),
        graph.op("GreaterOrEqual", lengths, 0),
        axis=0,
    )
    ends = graph.checked(graph.op("CumSum", lengths, 0), valid, "lengths do not add up to the hits")
    ones, none = graph.full([lengths.length()], 1), graph.full([total + 1], 0)
    marks = graph.op("ScatterElements", none, ends, ones, reduction="add")
    return graph.op("Slice", graph.op("CumSum", marks, 0), [0], total)
