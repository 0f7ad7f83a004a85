"""An encoder of your own. It trains, probes and exports like those that recolab ships."""

from typing import Any

from torch import nn

from recolab.sparse import BatchNorm, Convolution, GlobalPool, ReLU, SparseTensor
from recolab.tpc import EventNetwork


class TwoScales(EventNetwork):
    """Two sparse convolutions, with `fine` and `coarse` channels, each pooled over the event."""

    def __init__(self, fine: int, coarse: int, **shared: Any) -> None:
        super().__init__(width=fine + coarse, **shared)
        self.fine = nn.Sequential(
            Convolution(self.inputs.channels, fine, 3), BatchNorm(fine), ReLU()
        )
        self.coarse = nn.Sequential(
            Convolution(fine, coarse, 3, stride=2), BatchNorm(coarse), ReLU()
        )
        self.mean = GlobalPool("mean")
        self.maximum = GlobalPool("max")

    def encode(self, x: SparseTensor) -> SparseTensor:
        """Turn the voxels of each event into its embedding, of `fine + coarse` numbers."""
        fine = self.fine(x)
        return self.mean(fine).concatenate(self.maximum(self.coarse(fine)))
