"""A compact encoder that reads an event at every scale."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from recolab.configs import read_config
from recolab.sparse import Asinh, BatchNorm, Convolution, GlobalPool, Linear, ReLU, SparseTensor
from recolab.tpc.models.base import EventNetwork
from recolab.tpc.models.resnet import BasicBlock


class Scale(nn.Module):
    """One resolution. Its maximum detects a feature, and its sum counts it."""

    def __init__(self, entrance: Convolution, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            entrance, BatchNorm(width), ReLU(), BasicBlock(width, width, stride=1)
        )
        self.detect = GlobalPool("max")
        self.count = nn.Sequential(Linear(width, width), ReLU(), GlobalPool("sum"), Asinh())

    def forward(self, x: SparseTensor) -> tuple[SparseTensor, SparseTensor]:
        x = self.layers(x)
        return x, self.detect(x).concatenate(self.count(x))


class Encoder(EventNetwork):
    """A scale for each of `widths`, each with half the resolution of the one before."""

    def __init__(
        self,
        widths: Sequence[int] = (32, 48, 64, 64, 64),
        hidden: int = 256,
        width: int = 64,
        inputs: Mapping[str, Any] = read_config("model", "encoder")["inputs"],
        **shared: Any,
    ) -> None:
        super().__init__(width, inputs=inputs, **shared)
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

    def encode(self, x: SparseTensor) -> SparseTensor:
        summaries = []
        for scale in self.scales:
            x, summary = scale(x)
            summaries.append(summary)
        return self.mix(summaries[0].concatenate(*summaries[1:]))
