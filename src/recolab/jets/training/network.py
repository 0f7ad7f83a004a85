"""The learnt affinity as PyTorch holds it."""

from itertools import pairwise

import torch

from recolab.jets.models.flow import FEATURES
from recolab.jets.models.walk import Layers, judge_edges
from recolab.runs.model import Model
from recolab.settings import check_choice, check_count


class Affinity(Model):
    """`SpectralDefinition(weights=...)` clusters with it. It is blind to the features `without`."""

    blind: torch.Tensor

    def __init__(self, hidden: tuple[int, ...] = (32, 32), without: tuple[str, ...] = ()) -> None:
        super().__init__()
        for width in hidden:
            check_count("Each of model.hidden", width)
        for name in without:
            check_choice("Each of model.without", name, FEATURES)
        sizes = pairwise([len(FEATURES), *hidden, 3])
        self.weights, self.biases = torch.nn.ParameterList(), torch.nn.ParameterList()
        for layer in [torch.nn.Linear(*size) for size in sizes]:
            self.weights.append(layer.weight.detach().T.contiguous())
            self.biases.append(layer.bias)
        self.weights[-1].data *= 0.1  # so that training starts from plain cones
        self.register_buffer("blind", torch.tensor([[name in without] for name in FEATURES]))

    def config_names(self, model: str) -> tuple[str, str, str]:
        return "jets_affinity", "jets_affinity", "jets_bosons"

    def layers(self) -> Layers:
        first, *others = self.weights
        return list(zip([first * ~self.blind, *others], self.biases, strict=True))

    def plain_layers(self) -> Layers:
        """As lists, which JSON can hold."""
        return [(weights.tolist(), biases.tolist()) for weights, biases in self.layers()]

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """`judge_edges` of rows that hold an edge's length, and then its features."""
        return judge_edges(self.layers(), inputs[:, 0], inputs[:, 1:])
