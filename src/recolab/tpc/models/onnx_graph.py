"""An event network as an ONNX graph, with its preprocessing and its abstention."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from recolab.sparse.algebra import event_of_each_hit
from recolab.sparse.onnx.engine import reduce_groups
from recolab.sparse.onnx.graph import FLOAT, INT64, Graph, Value
from recolab.tpc.data.calibration import AS_TRAINED, Stretch
from recolab.tpc.models.abstention import named_classes, vetoed
from recolab.tpc.models.calibrations import CHARGE, converted_charges, converted_hits
from recolab.tpc.models.inference import calibrations_for
from recolab.tpc.models.voxel_network import VoxelNetwork

if TYPE_CHECKING:
    import onnx


def to_onnx(network: VoxelNetwork, stretch: Stretch = AS_TRAINED) -> "onnx.ModelProto":
    """Build an ONNX model in memory that answers as `infer` does.

    The model is neither verified nor saved; `export_onnx` does both.

    Args:
        network: An encoder or a classifier.
        stretch: What is known of the calibration of the events that the graph will get. The
            conversion of their hits is built into the graph.

    Returns:
        A model with the inputs `points` (hits, 4) and `lengths` (events,), and the output
        `embedding` (events, width). A classifier adds `logits` (events, classes). An abstention
        adds `prediction`, which is a class's index or -1, and `reason`, both (events,).
    """
    graph = Graph()
    points = graph.input("points", FLOAT, ["hits", 4])
    lengths = graph.input("lengths", INT64, ["events"])
    events, count = event_of_each_hit(points, lengths), lengths.length()
    abstention, calibrations = network.abstention, calibrations_for(network, stretch)
    if abstention is None:  # the others could only take a class away
        calibrations = calibrations[:1]
    copies = range(len(calibrations))

    def of_copy(values: Value, copy: int) -> Value:
        return graph.op("Slice", values, count * copy, count * (copy + 1))

    # The layers are written once, and get a copy of the events for each calibration.
    all_points = _stacked([converted_hits(points, calibration) for calibration in calibrations])
    all_events = _stacked([events + count * copy if copy else events for copy in copies])
    voxels = network.inputs(all_points, all_events, count * len(copies), network.detector, False)
    pooled = network.encode(voxels)
    outputs = {"embedding": (of_copy(pooled.features, 0), ("events", network.width))}
    if network.final:
        logits = network.final(pooled).features * (abstention.sharpness if abstention else 1.0)
        outputs["logits"] = (of_copy(logits, 0), ("events", len(network.classes)))
    if abstention is None:
        return graph.finish(outputs)

    charges = points.columns([CHARGE])
    hits = reduce_groups((charges > 0.0).to(FLOAT), events, count, "sum").columns(0).to(INT64)
    means = reduce_groups(charges, events, count, "mean").columns(0)
    all_means = _stacked([converted_charges(means, calibration) for calibration in calibrations])
    all_reasons = abstention.reasons(
        pooled.features, logits, _stacked([hits] * len(copies)), all_means, network.confidence
    )
    all_classes = named_classes(logits, all_reasons)
    reasons, classes = of_copy(all_reasons, 0), of_copy(all_classes, 0)
    for copy in copies[1:]:
        reasons = vetoed(reasons, classes, of_copy(all_classes, copy))
    prediction = named_classes(of_copy(logits, 0), reasons)
    return graph.finish(outputs, {"prediction": prediction, "reason": reasons})


def _stacked(values: Sequence[Value]) -> Value:
    return values[0] if len(values) == 1 else values[0].graph.op("Concat", *values, axis=0)
