"""The PyTorch module behind every event network: hits to voxels, to an embedding, to logits."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from typing_extensions import override

from recolab.errors import InputError
from recolab.runs.model import Model
from recolab.settings import check_number
from recolab.sparse import Linear, SparseTensor, TorchTensor
from recolab.sparse.algebra import event_of_each_hit
from recolab.tpc.data.calibration import Charges
from recolab.tpc.data.detector import Detector, DetectorLike
from recolab.tpc.data.events import Events
from recolab.tpc.models.abstention import Abstention
from recolab.tpc.models.calibrations import converted_hits
from recolab.tpc.models.inputs import build_inputs


class Output(NamedTuple):
    """What a network computes for a batch.

    Attributes:
        embedding: (events, width).
        logits: (events, classes), not yet multiplied by the abstention's `sharpness`. An encoder's
            have no columns.
    """

    embedding: torch.Tensor
    logits: torch.Tensor


class VoxelNetwork(Model):
    """The part of an `EventNetwork` that works on tensors. Subclass `EventNetwork`, not this.

    A DataModule's `model_arguments()` supplies `detector`, `classes`, `seen` and `charges`. Each
    argument becomes an attribute of the same name.

    Args:
        width: The length of an embedding.
        inputs: The `kind` of preprocessing ("centred", "local" or "paper"), and its settings.
        detector: The detector whose cell and typical charge the preprocessing uses as units.
        classes: The class names, in the order of the logits. With none, the network is an encoder.
        seen: The `Events.fingerprints` of the events that training and validation used.
        charges: The calibration of the training events, to which the hits of other runs are
            converted. With None, hits are taken as they were read.
        abstention: The rules for answering "unknown", as `Abstention.stored` gives them. Training
            fits them. Without them, a classifier names a class for every event with hits.
        confidence: The probability that a class needs, if there is an `abstention`.
        engine: What computes the sparse layers, "builtin" or "minkowski".

    Attributes:
        scale_widths: The resolutions at which the network shows its voxels to a `TrackLoss`, from
            the finest. It maps how often the resolution has been halved to the number of features.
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
        check_number("model.confidence", confidence, 0, 1)
        self.width = width
        self.scale_widths: dict[int, int] = {}
        self.inputs = build_inputs(**inputs)
        self.detector = self.arguments["detector"] = Detector.of(detector)
        self.classes = list(classes)
        self.seen = np.empty(0, np.int64) if seen is None else seen.numpy()
        self.charges = None if charges is None else Charges.of(charges)
        self.abstention = None if abstention is None else Abstention.of(abstention)
        self.confidence = confidence
        self.engine = engine
        self.final = Linear(width, len(classes)) if classes else None

    def encode(self, x: SparseTensor) -> SparseTensor:
        """Turn voxels of `inputs.channels` features into a row of `width` features for each event.

        A subclass defines this with the layers of `recolab.sparse`, which work on every engine and
        also write ONNX.
        """
        raise NotImplementedError

    def encode_with_scales(self, x: SparseTensor) -> tuple[SparseTensor, list[SparseTensor]]:
        """Return what `encode` does, and the voxels at each of the `scale_widths`."""
        return self.encode(x), []

    def forward(
        self,
        points: torch.Tensor,
        lengths: torch.Tensor,
        fitting: bool = False,
        calibration: Charges | None = None,
    ) -> Output:
        """Compute the embeddings and the logits of a batch of events.

        This applies no abstention; `EventNetwork.predict` does.

        Args:
            points: (hits, 4): x, y, z in mm and charge as read, event after event.
            lengths: (events,): the number of hits of each event.
            fitting: True in training and in its validation. Only the paper's inputs depend on it.
            calibration: The conversion of the hits to the network's units. With None, it is the
                network's `charges`.
        """
        voxels = self.voxelize(points, lengths, self.detector, fitting, calibration)
        return self.forward_voxels(voxels)

    def voxelize(
        self,
        points: torch.Tensor,
        lengths: torch.Tensor,
        detector: Detector,
        fitting: bool = False,
        calibration: Charges | None = None,
    ) -> TorchTensor:
        """Preprocess the hits of `detector`, which is the first half of `forward`.

        The other arguments are those of `forward`. The hits are converted to the network's units
        only if `detector` equals the network's detector.
        """
        if detector == self.detector:
            points = converted_hits(points, calibration or self.charges)
        events = event_of_each_hit(points, lengths)
        return cast(TorchTensor, self.inputs(points, events, len(lengths), detector, fitting))

    def forward_voxels(self, x: TorchTensor) -> Output:
        """Apply the layers to what `voxelize` made, which is the second half of `forward`."""
        return self.output(self.encode(self.on_engine(x)))

    def output(self, pooled: SparseTensor) -> Output:
        """Return the embeddings that `encode` gave, together with their logits."""
        logits = self.final(pooled).features if self.final else pooled.features[:, :0]
        return Output(pooled.features, logits)

    def on_engine(self, x: TorchTensor) -> SparseTensor:
        """Turn what `voxelize` made into the tensor of this network's `engine`."""
        if self.engine == "builtin":
            return x
        from recolab.sparse.minkowski import to_minkowski

        return to_minkowski(x)

    def set_abstention(self, abstention: Abstention | None) -> None:
        """Replace the abstention, also among the arguments that a checkpoint stores."""
        self.abstention = abstention
        self.arguments["abstention"] = None if abstention is None else abstention.stored()

    def has_seen(self, events: Events) -> np.ndarray:
        """Return an (events,) mask of the events that this network was trained or validated on.

        Events are recognised by their hits, whatever their file and number.
        """
        return np.isin(events.fingerprints(), self.seen)

    def idle_settings(self, command: str, data: object) -> dict[str, str]:
        """Map each argument that would have no effect in a command to the reason."""
        if command == "train":
            return {}
        idle = {"dropout": "outside `train`"}
        if self.abstention is None:
            idle["confidence"] = "here: this model declines no event"
        return idle

    @override
    def config_names(self, model: str) -> tuple[str, str, str]:
        return "tpc", "tpc", self.detector.name


def check_engine(engine: str) -> None:
    """Raise `InputError` unless `engine` is "builtin", or is "minkowski" and that is installed."""
    if engine not in ("builtin", "minkowski"):
        raise InputError(f"model.engine is builtin or minkowski, not '{engine}'.")
    if engine == "minkowski" and find_spec("MinkowskiEngine") is None:
        raise InputError(
            "MinkowskiEngine is not installed. Build it with scripts/build_minkowski.sh, or use "
            "model.engine=builtin, which computes the same from the same weights."
        )
