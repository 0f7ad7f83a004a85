"""What all TPC networks share: preprocessing, the choice of engine, the head and the ONNX form."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple, Self, get_args

import numpy as np
import pandas as pd
import scipy
import torch

from recolab.errors import InputError
from recolab.runs.model import Model
from recolab.runs.threads import on_threads
from recolab.settings import check_choice, check_number
from recolab.sparse import MAX_COORDINATE, CoordinateRangeError, Linear, SparseTensor, TorchTensor
from recolab.sparse.onnx.engine import reduce_groups
from recolab.sparse.onnx.graph import FLOAT, INT64, Graph, Value
from recolab.tpc.data.calibration import AS_TRAINED, Charges, Stretch
from recolab.tpc.data.detector import Detector, DetectorLike, known_detectors
from recolab.tpc.data.events import UNKNOWN, Events
from recolab.tpc.data.range_energy import RangeEstimator, measured, sum_by_event
from recolab.tpc.models.abstention import REASON_NAMES, Abstention, Reason, across_readings_onnx
from recolab.tpc.models.anchors import Anchor
from recolab.tpc.models.inputs import INPUTS, Inputs

if TYPE_CHECKING:
    import onnx

BATCH_EVENTS = 1024
BATCH_HITS = 20_000
TOO_FAR = "has a hit too far out for this network's voxels; check that its lengths are in mm"
GIVE_THE_GAIN = (
    "Some events are unknown because their class depends on a gain that their run does not tell. "
    "Read more of its events at once, or give the gain: "
    'read(..., calibration={"counts_per_mev": ..., "pedestal": ...}).'
)


class Output(NamedTuple):
    embedding: torch.Tensor  # (events, width)
    logits: torch.Tensor  # (events, classes); no columns if the network is not a classifier


class Inferred(NamedTuple):
    embeddings: np.ndarray
    logits: np.ndarray  # calibrated, if the network has an abstention
    reasons: np.ndarray  # a `Reason` for each event


class EventNetwork(Model):
    """A subclass builds its layers and defines `encode`.

    `inputs` names a `kind` of preprocessing and its settings. `data.model_arguments()` supplies
    `detector`, `classes`, `charges` and `seen`, the fingerprints of the events that training uses.
    Training adds the `abstention`. With it, a class needs a probability of `confidence` or more.
    """

    def __init__(
        self,
        width: int,
        *,
        inputs: Mapping[str, Any],
        detector: DetectorLike = "gadget2",
        classes: Sequence[str] = (),
        seen: torch.Tensor | None = None,
        charges: Charges | Mapping[str, Any] | None = None,
        abstention: Mapping[str, Any] | None = None,
        confidence: float = 0.75,
        engine: str = "builtin",
    ) -> None:
        super().__init__()
        check_engine(engine)
        self.width = width
        self.inputs = _build_inputs(**inputs)
        self.detector = self.arguments["detector"] = Detector.of(detector)
        self.classes = list(classes)
        self.seen = np.empty(0, np.int64) if seen is None else seen.numpy()
        check_number("model.confidence", confidence, 0, 1)
        self.charges = None if charges is None else Charges.of(charges)
        self.abstention = None if abstention is None else Abstention.of(abstention)
        self.confidence = confidence
        self.engine = engine
        self.final = Linear(width, len(classes)) if classes else None

    def config_names(self, model: str) -> tuple[str, str, str]:
        return "tpc", "tpc", self.detector.name

    def encode(self, x: SparseTensor) -> SparseTensor:
        """From `inputs.channels` features a site to `width` features an event."""
        raise NotImplementedError

    def embed(self, events: Events) -> np.ndarray:
        """(events, width), row for row."""
        return self.infer(events, every_reading=False).embeddings

    def predict(self, events: Events, range_estimator: RangeEstimator = "spread") -> pd.DataFrame:
        """A row an event, as in the `events.csv` of `recolab predict`."""
        inferred = self.infer(events)
        if (inferred.reasons == Reason.GAIN_UNCLEAR).any():
            warnings.warn(GIVE_THE_GAIN, stacklevel=2)
        return self.describe(events, inferred, range_estimator)

    def describe(
        self, events: Events, inferred: Inferred, range_estimator: RangeEstimator = "spread"
    ) -> pd.DataFrame:
        rows = events.identity().assign(hits=events.lengths)
        if self.classes:
            _, logits, reasons = inferred
            has_hits = events.lengths > 0  # an empty event is of no class
            likeliest = pd.Series(np.array(self.classes)[logits.argmax(axis=1)]).where(has_hits)
            rows["prediction"] = likeliest.mask(reasons > 0, UNKNOWN)
            chances = np.where(
                has_hits[:, None], scipy.special.softmax(logits, axis=1), np.float32("nan")
            )
            rows[[f"p_{name}" for name in self.classes]] = chances
            rows["reason"] = REASON_NAMES[reasons]
        return rows.join(measured(events, range_estimator))

    def infer(self, events: Events, every_reading: bool = True) -> Inferred:
        """Each event's hits in the network's own units, as far as its calibration is known.

        Where that leaves several readings, the embedding and the logits are those of the first.
        The others only take a class away, and `every_reading=False` spares their time.
        """
        if not isinstance(events, Events):
            raise InputError(f"Give what recolab.tpc.read returns, not a {type(events).__name__}.")
        network, groups = self.suited_to(events), defaultdict(list)
        for rows, stretch in events.by_stretch():
            groups[network.readings(stretch)].append(rows)
        embeddings, logits, reasons = whole = self._empty(len(events))
        for (first, *others), parts in groups.items():
            rows = np.sort(np.concatenate(parts))
            part = events if len(groups) == 1 else events[rows]
            embeddings[rows], logits[rows], reasons[rows] = network._view(charges=first)._infer(
                part
            )
            for charges in others if every_reading else ():
                rows = rows[reasons[rows] == Reason.NONE]
                other = network._view(charges=charges)._infer(events[rows])
                differs = other.logits.argmax(axis=1) != logits[rows].argmax(axis=1)
                reasons[rows[differs & (other.reasons == Reason.NONE)]] = Reason.GAIN_UNCLEAR
        return whole

    def readings(self, stretch: Stretch) -> tuple[Charges | None, ...]:
        """The ways in which this network takes the hits of a stretch; None leaves them as read.

        An encoder follows only a given calibration: an embedding is its event's alone.
        """
        if self.charges is None or not self.classes:
            return (self.charges and self.charges.assuming(stretch.given),)
        are_bands = {*map(str.lower, self.classes)} <= {band.name for band in self.detector.bands}
        return tuple(self.charges.readings(stretch, self.detector.typical_charge, are_bands))

    def mean_charges(self, events: Events) -> np.ndarray:
        """(events,): the mean charge of a hit, at the first reading and before any saturation."""
        means = np.empty(len(events))
        for rows, stretch in events.by_stretch():
            view = self._view(charges=self.readings(stretch)[0])
            means[rows] = view._mean_charges(events[rows])
        return means

    def _mean_charges(self, events: Events) -> np.ndarray:
        means = sum_by_event(events, events.points[:, 3]) / events.lengths.clip(1)
        return means if (rows := self._transform()) is None else means * rows[0, 3] + rows[1, 3]

    def _infer(self, events: Events) -> Inferred:
        """In batches, on the network's own device, and in evaluation mode whatever its own."""

        def infer(batch: Events) -> list[np.ndarray]:
            try:
                return [part.float().numpy(force=True) for part in view(*self._tensors(batch))]
            except CoordinateRangeError as error:
                raise InputError(f"{batch.name(error.event)} {TOO_FAR}.") from error

        (embeddings, logits, reasons), done = self._empty(len(events)), 0
        with self.inferring() as view:
            for output in self.side_by_side(infer, events.batches(BATCH_EVENTS, BATCH_HITS)):
                rows = slice(done, done := done + len(output[0]))
                embeddings[rows], logits[rows] = output
        if self.abstention:
            logits *= self.abstention.sharpness
            hits, charges = (
                sum_by_event(events, events.points[:, 3] > 0),
                self._mean_charges(events),
            )
            reasons = self.abstention.reasons(embeddings, logits, hits, charges, self.confidence)
        return Inferred(embeddings, logits, reasons)

    def side_by_side(self, work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """`map`, on all of PyTorch's threads where this network can use them so."""
        is_shared = self.device.type == "cpu" and self.engine == "builtin"
        return on_threads(work, items) if is_shared else map(work, items)

    def _empty(self, count: int) -> Inferred:
        arrays = (np.empty((count, size), np.float32) for size in (self.width, len(self.classes)))
        return Inferred(*arrays, np.zeros(count, np.int64))  # type: ignore[call-arg]

    def _transform(self) -> np.ndarray | None:
        return self.charges.transform() if self.charges else None

    def _view(self, **changed: Any) -> Self:
        """The same weights, with other values for some arguments."""
        view = copy.copy(self)
        vars(view).update(changed, arguments=self.arguments | changed)
        return view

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
        if detector == self.detector and (rows := self._transform()) is not None:
            factors, offsets, ceilings = torch.from_numpy(rows).to(points)
            points = (points * factors + offsets).minimum(ceilings)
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

    def to_onnx(self, stretch: Stretch = AS_TRAINED) -> "onnx.ModelProto":
        """The graph that answers as `infer` does for the events of that stretch."""
        graph = Graph()
        points = graph.input("points", FLOAT, ["hits", 4])
        lengths = graph.input("lengths", INT64, ["events"])
        events, count = event_of_each_hit(points, lengths), lengths.length()
        readings = self.readings(stretch)[: None if self.abstention else 1]
        # The network is written once, and gets a copy of the events for each reading.
        copies = [_converted_onnx(points, charges) for charges in readings]
        unclipped, converted = (_joined(values) for values in zip(*copies, strict=True))
        owners = _joined([events, *(events + count * index for index in range(1, len(readings)))])
        total = count * len(readings)
        pooled = self.encode(self.inputs.write_onnx(converted, owners, total, self.detector))
        features = {"embedding": (pooled.features, self.width)}
        if self.final:
            logits = self.final(pooled).features * (
                self.abstention.sharpness if self.abstention else 1.0
            )
            features["logits"] = (logits, len(self.classes))
        outputs = {
            name: (graph.op("Slice", values, [0], count), ("events", width))
            for name, (values, width) in features.items()
        }
        if not self.abstention:
            return graph.finish(outputs)
        is_positive = graph.op("Greater", points.columns([3]), 0.0).to(FLOAT)
        hits = reduce_groups(is_positive, events, count, "sum").columns(0).to(INT64)
        charges = reduce_groups(unclipped.columns([3]), owners, total, "mean").columns(0)
        reasons = self.abstention.write_onnx(
            pooled.features, logits, _joined([hits] * len(readings)), charges, self.confidence
        )
        verdicts = across_readings_onnx(logits, reasons, count, len(readings))
        return graph.finish(outputs, dict(zip(("prediction", "reason"), verdicts, strict=True)))

    def set_abstention(self, abstention: Abstention | None) -> None:
        self.abstention, self.arguments["abstention"] = (
            abstention,
            abstention and abstention.stored(),
        )

    def idle_settings(self, command: str, data: Any) -> dict[str, str]:
        if command == "train":
            return {}
        idle = {"dropout": "outside `train`"}
        return (
            idle if self.abstention else idle | {"confidence": "here: this model declines no event"}
        )

    def on(self, detector: DetectorLike) -> Self:
        """The same weights behind that detector's preprocessing."""
        if (detector := Detector.of(detector)) == self.detector:
            return self
        # Another typical charge says what the units are, and a calibration must not say so again.
        same_units = (detector.name, detector.typical_charge) == (
            self.detector.name,
            self.detector.typical_charge,
        )
        view = self._view(detector=detector, charges=self.charges if same_units else None)
        if detector.name == self.detector.name:
            return view
        if self.abstention:  # its classes were learnt on another detector
            view.set_abstention(replace(self.abstention, limit=0.0))
        if detector.name in known_detectors():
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
        twin.set_abstention(None)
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
    check_choice("model.inputs.anchor", settings.get("anchor", "central"), get_args(Anchor))
    return INPUTS[kind](**settings)


def check_engine(engine: str) -> None:
    if engine not in ("builtin", "minkowski"):
        raise InputError(f"model.engine is builtin or minkowski, not '{engine}'.")
    if engine == "minkowski" and find_spec("MinkowskiEngine") is None:
        raise InputError(
            "MinkowskiEngine is not installed. Build it with scripts/build_minkowski.sh, or use "
            "model.engine=builtin, which computes the same from the same weights."
        )


def _converted_onnx(points: Value, charges: Charges | None) -> tuple[Value, Value]:
    """The hits in the network's units, before and after the cut at its highest charge."""
    if charges is None or (rows := charges.transform()) is None:
        return points, points
    unclipped = points * rows[0] + rows[1]
    return unclipped, points.graph.op("Min", unclipped, rows[2])


def _joined(values: Sequence[Value]) -> Value:
    return values[0] if len(values) == 1 else values[0].graph.op("Concat", *values, axis=0)


def event_of_each_hit(points: Value, lengths: Value) -> Value:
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
