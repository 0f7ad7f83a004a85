"""The learnt affinity as PyTorch holds it."""

from itertools import pairwise

import torch
from typing_extensions import override

from recolab.jets.models.learnt.definition import Layers, judge_edges
from recolab.jets.models.learnt.flow import FEATURES, QUIET_FLOW
from recolab.runs.model import Model
from recolab.settings import check_choice, check_count


class Affinity(Model):
    """The multilayer perceptron that scores how strongly a cell is bound to a seed.

    `LearntDefinition(weights=...)` clusters with it.

    Args:
        hidden: The units in each hidden layer.
        without: Names in `FEATURES` to hide from the network, for ablations.
        outputs: The width of the last layer, whose first and last units are used. Checkpoints
            of recolab 0.2 have three.
        quiet_flow: The `quiet_flow` of `build_graph` that the training used. It is only stored.
    """

    blind: torch.Tensor

    def __init__(
        self,
        hidden: tuple[int, ...] = (48, 48),
        without: tuple[str, ...] = (),
        outputs: int = 2,
        quiet_flow: float = QUIET_FLOW,
    ) -> None:
        super().__init__()
        check_count("model.outputs", outputs, least=2)
        for width in hidden:
            check_count("Each of model.hidden", width)
        for name in without:
            check_choice("Each of model.without", name, FEATURES)
        self.quiet_flow = quiet_flow
        sizes = pairwise([len(FEATURES), *hidden, outputs])
        self.weights, self.biases = torch.nn.ParameterList(), torch.nn.ParameterList()
        for layer in [torch.nn.Linear(*size) for size in sizes]:
            self.weights.append(layer.weight.detach().T.contiguous())
            self.biases.append(layer.bias)
        self.weights[-1].data *= 0.1  # so that training starts from plain cones
        self.register_buffer("blind", torch.tensor([[name in without] for name in FEATURES]))

    @override
    def config_names(self, model: str) -> tuple[str, str, str]:
        return "jets_affinity", "jets_affinity", "jets_bosons"

    def layers(self) -> Layers:
        """Return each layer's weights, (inputs, outputs), and biases. Those of `without` are 0."""
        first, *others = self.weights
        return list(zip([first * ~self.blind, *others], self.biases, strict=True))

    def numpy_layers(self) -> Layers:
        """Return a copy of `layers` in NumPy's float64, as clustering uses them."""
        return [
            (weights.double().numpy(force=True), biases.double().numpy(force=True))
            for weights, biases in self.layers()
        ]

    def forward(
        self, lengths: torch.Tensor, features: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the log-affinity and the reach of each edge, as `judge_edges` describes them."""
        return judge_edges(self.layers(), lengths, features)
