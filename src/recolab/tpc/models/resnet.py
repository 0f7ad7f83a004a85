"""The sparse ResNet of arXiv:2511.11221, with the layer names of its authors' state dict."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, cast

import torch
from torch import nn
from typing_extensions import override

from recolab.configs import read_config
from recolab.errors import InputError
from recolab.runs.checkpoints import load_plain, load_weights
from recolab.sparse import (
    GELU,
    BatchNorm,
    Convolution,
    Dropout,
    GlobalPool,
    Pool,
    ReLU,
    SparseTensor,
    Window,
)
from recolab.tpc.data.detector import DetectorLike
from recolab.tpc.models.base import EventNetwork


class BasicBlock(nn.Module):
    """A residual block: two sparse 3 x 3 x 3 convolutions with batch norm, and a shortcut.

    Args:
        in_channels: The number of features of an input voxel.
        channels: The number of features of an output voxel.
        stride: 2 halves the resolution, and 1 keeps it.

    Attributes:
        read_by: If set, only a convolution with this window reads the output, so the voxels that
            the window misses need not be computed.
    """

    def __init__(self, in_channels: int, channels: int, stride: int) -> None:
        super().__init__()
        self.read_by: Window | None = None
        self.conv1 = Convolution(in_channels, channels, 3, stride)
        self.norm1 = BatchNorm(channels)
        self.conv2 = Convolution(channels, channels, 3)
        self.norm2 = BatchNorm(channels)
        self.downsample: nn.Sequential | None = None
        if stride > 1 or in_channels != channels:
            shortcut = Convolution(in_channels, channels, 1, stride)
            self.downsample = nn.Sequential(shortcut, BatchNorm(channels))

    @override
    def forward(self, x: SparseTensor) -> SparseTensor:
        shortcut = x
        if self.downsample is not None:
            convolution, norm = self.downsample
            shortcut = cast(Convolution, convolution).normalised(
                x, cast(BatchNorm, norm), rectify=False
            )
        x = self.conv1.normalised(x, self.norm1)
        return self.conv2.normalised(x, self.norm2, shortcut, read_by=self.read_by)


class ResNet(EventNetwork):
    """The sparse residual network of the paper; by default a ResNet14.

    Its embedding is the maximum over the event after the last convolution.

    Args:
        stem_width: The number of channels of the first convolution.
        widths: The number of channels of each stage. Each stage halves the resolution, and the last
            width is the length of an embedding.
        depths: The number of residual blocks in each stage.
        dropout: The share of features that training drops before the last convolution.
        inputs: The preprocessing, as in `conf/model/resnet14.yaml`.
        **shared: The other arguments of `VoxelNetwork`, as `data.model_arguments()` gives them.
    """

    def __init__(
        self,
        stem_width: int = 64,
        widths: Sequence[int] = (64, 96, 128, 128),
        depths: Sequence[int] = (1, 1, 1, 1),
        dropout: float = 0.2,
        inputs: Mapping[str, Any] = read_config("model", "resnet14")["inputs"],
        **shared: Any,
    ) -> None:
        if not widths or len(widths) != len(depths) or min(*widths, *depths) < 1:
            raise InputError("model.widths and model.depths need a positive number for each stage.")
        super().__init__(widths[-1], inputs=inputs, **shared)
        self.conv1 = nn.Sequential(
            Convolution(self.inputs.channels, stem_width, 3, stride=2),
            BatchNorm(stem_width),
            ReLU(),
            Pool("max", 2, stride=2),
        )
        self.stage_names = [f"layer{number}" for number in range(1, len(widths) + 1)]
        stages = zip(self.stage_names, [stem_width, *widths], widths, depths, strict=False)
        for name, previous, width, depth in stages:
            blocks = [BasicBlock(previous, width, stride=2)]
            blocks += [BasicBlock(width, width, stride=1) for _ in range(depth - 1)]
            self.add_module(name, nn.Sequential(*blocks))
        # This window misses a third of the rows of the costliest convolution.
        blocks[-1].read_by = last = Window(size=3, stride=3)
        self.conv5 = nn.Sequential(
            Dropout(dropout),
            Convolution(self.width, self.width, *last),
            BatchNorm(self.width),
            GELU(),
        )
        self.pool = GlobalPool("max")

    @classmethod
    def from_state_dict(
        cls, file: str | Path, arguments: Mapping[str, Any] = {}, detector: DetectorLike = "gadget2"
    ) -> Self:
        """Open the bare state dict that the paper's code saves, to embed as that code does.

        Args:
            file: The saved weights. Two classes are named alpha and proton, and more are numbered.
            arguments: Constructor arguments that replace those of `conf/model/resnet14_paper.yaml`.
            detector: The detector whose hits the network will get.

        Returns:
            The network, in evaluation mode.

        Raises:
            InputError: The file is no such state dict, or its weights do not fit the arguments.
        """
        weights = load_plain(Path(file))
        if "final.linear.bias" not in weights:
            raise InputError(f"{file} is neither a recolab checkpoint nor the paper's state dict.")
        count = len(weights["final.linear.bias"])
        classes = ["alpha", "proton"] if count == 2 else [str(index) for index in range(count)]
        of_paper = read_config("model", "resnet14_paper")
        del of_paper["_target_"]
        settings: Any = {**of_paper, "detector": detector, "classes": classes, **arguments}
        inputs = dict(settings["inputs"])
        inputs["always_from_lowest_z"] = bool(inputs.get("always_from_lowest_z"))
        with torch.random.fork_rng(devices=[]):
            network = cls(**settings | {"inputs": inputs})
        load_weights(network, weights, Path(file))
        return network.eval()

    @override
    def encode(self, x: SparseTensor) -> SparseTensor:
        x = self.conv1(x)
        for name in self.stage_names:
            x = self.get_submodule(name)(x)
        return self.pool(self.conv5(x))
