"""The default network: the paper's ResNet, with an embedding that draws on all its resolutions."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn
from typing_extensions import override

from recolab.configs import read_config
from recolab.sparse import GELU, Asinh, BatchNorm, GlobalPool, Linear, ReLU, SparseTensor
from recolab.tpc.models.resnet import ResNet

STEM_HALVINGS = 2  # of the resolution: by the first convolution, and by its pooling


class MultiScaleResNet(ResNet):
    """The network of the experiment `tpc`: a `ResNet` that also pools after its earlier stages.

    The last convolution alone keeps little but what the training's classes need. So the stem and
    every stage but the last each add a maximum over the event, which detects features, and a sum,
    which counts them. One linear layer mixes all of these into the embedding.

    Args:
        stem_width: The number of channels of the first convolution.
        widths: The number of channels of each stage. Each stage halves the resolution, and the last
            width is the length of an embedding.
        depths: The number of residual blocks in each stage.
        dropout: The share of features that training drops before the last convolution.
        inputs: The preprocessing, as in `conf/model/resnet14_multiscale.yaml`.
        **shared: The other arguments of `VoxelNetwork`, as `data.model_arguments()` gives them.
    """

    def __init__(
        self,
        stem_width: int = 16,
        widths: Sequence[int] = (32, 48, 48, 64),
        depths: Sequence[int] = (1, 1, 1, 1),
        dropout: float = 0.0,
        inputs: Mapping[str, Any] = read_config("model", "resnet14_multiscale")["inputs"],
        **shared: Any,
    ) -> None:
        super().__init__(stem_width, widths, depths, dropout, inputs, **shared)
        earlier = [stem_width, *widths[:-1]]
        self.scale_widths = dict(enumerate(earlier, STEM_HALVINGS))
        self.counts = nn.ModuleList(nn.Sequential(Linear(each, each), ReLU()) for each in earlier)
        self.total = nn.Sequential(GlobalPool("sum"), Asinh())
        pooled = self.width + 2 * sum(earlier)
        self.mix = nn.Sequential(
            BatchNorm(pooled), Linear(pooled, self.width), BatchNorm(self.width), GELU()
        )

    @override
    def encode(self, x: SparseTensor) -> SparseTensor:
        return self.encode_with_scales(x)[0]

    @override
    def encode_with_scales(self, x: SparseTensor) -> tuple[SparseTensor, list[SparseTensor]]:
        x, counted, summaries = self.conv1(x), [], []
        for name, count in zip(self.stage_names, self.counts, strict=True):
            counted.append(count(x))
            summaries += [self.pool(x), self.total(counted[-1])]
            x = self.get_submodule(name)(x)
        return self.mix(self.pool(self.conv5(x)).concatenate(*summaries)), counted
