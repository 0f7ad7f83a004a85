"""A compact sparse convolutional encoder that pools an event at several resolutions."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn
from typing_extensions import override

from recolab.configs import read_config
from recolab.sparse import Asinh, BatchNorm, Convolution, GlobalPool, Linear, ReLU, SparseTensor
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.resnet import BasicBlock


class Scale(nn.Module):
    """One resolution of an `Encoder`: a convolution and a residual block, then max and sum pooling.

    Args:
        entrance: The convolution from the input, or from the next finer resolution.
        width: The number of output channels of `entrance` and of this stage.
    """

    def __init__(self, entrance: Convolution, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            entrance, BatchNorm(width), ReLU(), BasicBlock(width, width, stride=1)
        )
        self.detect = GlobalPool("max")
        self.count = nn.Sequential(Linear(width, width), ReLU(), GlobalPool("sum"), Asinh())

    def forward(self, x: SparseTensor) -> tuple[SparseTensor, SparseTensor]:
        """Return the voxels at this resolution, and 2 * width pooled features for each event."""
        x = self.layers(x)
        return x, self.detect(x).concatenate(self.count(x))


class Encoder(EventNetwork):
    """The network of `tpc_encoder`, which pools an event at several resolutions and mixes them.

    Args:
        widths: The number of channels at each resolution. Each is half as fine as the one before.
        hidden: The number of units in the layer that mixes the pooled features.
        width: The length of an embedding.
        inputs: The preprocessing, as in `conf/model/encoder.yaml`.
        **shared: The other arguments of `VoxelNetwork`, as `data.model_arguments()` gives them.
    """

    def __init__(
        self,
        widths: Sequence[int] = (32, 48, 64, 64, 64),
        hidden: int = 256,
        width: int = 64,
        inputs: Mapping[str, Any] = read_config("model", "encoder")["inputs"],
        **shared: Any,
    ) -> None:
        super().__init__(width, inputs=inputs, **shared)
        self.scale_widths = dict(enumerate(widths))
        self.scales = nn.ModuleList(
            [Scale(Convolution(self.inputs.channels, widths[0], 3), widths[0])]
        )
        for finer, coarser in itertools.pairwise(widths):
            self.scales.append(Scale(Convolution(finer, coarser, 2, stride=2), coarser))
        pooled = 2 * sum(widths)
        self.mix = nn.Sequential(
            BatchNorm(pooled),
            Linear(pooled, hidden),
            BatchNorm(hidden),
            ReLU(),
            Linear(hidden, width),
            BatchNorm(width),
        )

    @override
    def encode(self, x: SparseTensor) -> SparseTensor:
        return self.encode_with_scales(x)[0]

    @override
    def encode_with_scales(self, x: SparseTensor) -> tuple[SparseTensor, list[SparseTensor]]:
        voxels, summaries = [], []
        for scale in self.scales:
            x, summary = scale(x)
            voxels.append(x)
            summaries.append(summary)
        return self.mix(summaries[0].concatenate(*summaries[1:])), voxels
