"""Random point clouds, and a small network that uses every layer."""

from typing import NamedTuple

import torch
from hypothesis import strategies as st
from torch import nn

from recolab import sparse
from recolab.sparse.onnx.graph import FLOAT, INT64

CHANNELS = 3


class Cloud(NamedTuple):
    positions: torch.Tensor
    features: torch.Tensor
    events: torch.Tensor
    event_count: int


def random_cloud(lengths, seed, reach=4.0, dtype=torch.float64):
    torch.manual_seed(seed)
    hits = sum(lengths)
    positions = reach * (2 * torch.rand(hits, 3, dtype=dtype) - 1)
    events = torch.repeat_interleave(torch.tensor(lengths))
    return Cloud(positions, torch.randn(hits, CHANNELS, dtype=dtype), events, len(lengths))


def clouds(dtype=torch.float64):
    lengths = st.lists(st.sampled_from([0, 1, 2, 9, 60]), min_size=1, max_size=3)
    reach = st.sampled_from([1.0, 3.0, 8.0])
    return st.builds(random_cloud, lengths, st.integers(0, 2**31), reach, st.just(dtype))


class EveryLayer(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.stem = nn.Sequential(
            sparse.Convolution(CHANNELS, 20, 3), sparse.BatchNorm(20), sparse.ReLU()
        )
        self.paths = nn.ModuleList(
            [
                sparse.Convolution(20, 20, 2, stride=2),
                sparse.Convolution(20, 20, 1, stride=2),
                *(sparse.Pool(reduction, 2, stride=2) for reduction in ("max", "mean", "sum")),
            ]
        )
        self.mix = nn.Sequential(
            sparse.Convolution(20, 8, 1),
            sparse.Dropout(0.0),
            sparse.Convolution(8, 8, 3, stride=3),
            sparse.GELU(),
            sparse.Linear(8, 4),
        )
        self.pools = nn.ModuleList(map(sparse.GlobalPool, ("max", "mean", "sum")))
        self.stem[1].bn.running_mean.normal_()
        self.stem[1].bn.running_var.uniform_(0.5, 2)

    def forward(self, x):
        x = self.stem(x)
        first, *others = (path(x) for path in self.paths)
        x = self.mix(sum(others, start=first))
        first, *others = (pool(x) for pool in self.pools)
        return first.concatenate(*others).features


INPUTS = {
    "positions": (FLOAT, ["hits", 3]),
    "features": (FLOAT, ["hits", CHANNELS]),
    "events": (INT64, ["hits"]),
    "count": (INT64, [1]),
}


def declare_inputs(graph):
    return [graph.input(name, *described) for name, described in INPUTS.items()]
