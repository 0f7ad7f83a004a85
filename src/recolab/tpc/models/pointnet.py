"""PointNet (arXiv:1612.00593) without its alignment networks: a shared MLP and a maximum."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn
from typing_extensions import override

from recolab.configs import read_config
from recolab.sparse import BatchNorm, GlobalPool, Linear, ReLU, SparseTensor
from recolab.tpc.models.base import EventNetwork


class PointNet(EventNetwork):
    """A baseline network that passes each voxel through the same layers, and takes the maximum.

    The default voxels are so fine that hits stay apart, so in effect it works on single hits.

    Args:
        widths: The number of units in each layer. The last is the length of an embedding.
        inputs: The preprocessing, as in `conf/model/pointnet.yaml`.
        **shared: The other arguments of `VoxelNetwork`, as `data.model_arguments()` gives them.
    """

    def __init__(
        self,
        widths: Sequence[int] = (64, 128, 512),
        inputs: Mapping[str, Any] = read_config("model", "pointnet")["inputs"],
        **shared: Any,
    ) -> None:
        super().__init__(widths[-1], inputs=inputs, **shared)
        self.layers = nn.Sequential()
        for previous, width in itertools.pairwise([self.inputs.channels, *widths]):
            self.layers.extend(nn.Sequential(Linear(previous, width), BatchNorm(width), ReLU()))
        self.pool = GlobalPool("max")

    @override
    def encode(self, x: SparseTensor) -> SparseTensor:
        layers: list[Any] = list(self.layers)
        for linear, norm in zip(layers[::3], layers[1::3], strict=True):
            x = linear(x).normalise(norm, None, rectify=True)  # and its ReLU, in one pass
        return self.pool(x)
