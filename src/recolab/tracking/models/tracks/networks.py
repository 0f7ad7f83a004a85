"""Our three track networks: the ranker that ACTS can run, the reranker and the cleaner."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from recolab.tracking.data.tracks import (
    ETA,
    HOLES,
    INPUTS,
    MEASUREMENTS,
    NDF,
    OUTLIERS,
    REDUCED_CHI2,
    STATES,
)
from recolab.tracking.models.networks import RowNetwork, perceptron
from recolab.tracking.models.tracks.competitors import COMPETITOR_INPUTS, WIDE_INPUTS

_FIT_FEATURES = 9
_CLEANER_COUNTS = (MEASUREMENTS, OUTLIERS, HOLES, NDF)


def fit_features(rows: Tensor) -> Tensor:
    """Compute the 9 features of a track's fit that the ranker sees, from rows (tracks, 8).

    They are, in this order, nStates, nMeasurements, nOutliers, nHoles, ndf, chi2, log(1 + chi2),
    ndf for each measurement, and |eta|. Phi is left out, since a network could learn from it only
    the accidents of the training events.

    Returns:
        (tracks, 9).
    """
    counts = [rows[:, column] for column in (STATES, MEASUREMENTS, OUTLIERS, HOLES, NDF)]
    chi2 = _chi2(rows)
    dimensions = rows[:, NDF] / rows[:, MEASUREMENTS].clamp(min=1.0)  # falls with strip hits
    return torch.stack([*counts, chi2, torch.log(1 + chi2), dimensions, rows[:, ETA].abs()], dim=1)


def _chi2(rows: Tensor) -> Tensor:
    return (rows[:, REDUCED_CHI2] * rows[:, NDF]).clamp(0.0, 1e4)


class TrackRanker(RowNetwork):
    """Scores each track alone, by a fixed formula plus a learnt correction.

    The fixed part of the logit is 5 (nMeasurements - nOutliers) - 0.4 chi2. Weight decay pulls the
    correction towards zero. This is the network of `model.onnx`.

    Args:
        hidden: The widths of the correction's hidden layers.
    """

    # Logits span a hundred units over track lengths, and a saturated sigmoid would tie them.
    temperature = 50.0

    def __init__(self, hidden: Sequence[int]) -> None:
        layers = perceptron([_FIT_FEATURES, *hidden], nn.SiLU)
        super().__init__(len(INPUTS), _FIT_FEATURES, layers)

    @override
    def derive(self, rows: Tensor) -> Tensor:
        return fit_features(rows)

    @override
    def bounded_logits(self, rows: Tensor) -> Tensor:
        hand_rule = 5 * (rows[:, MEASUREMENTS] - rows[:, OUTLIERS]) - 0.4 * _chi2(rows)
        return super().bounded_logits(rows) + hand_rule[:, None]


class Reranker(RowNetwork):
    """Scores the rows of `describe_competitors`: the ranker's logit, plus a linear correction.

    The correction has no hidden layers, since they gave worse results.

    Args:
        ranker: The network that scores a track alone. It is shared, not copied.
    """

    temperature = TrackRanker.temperature

    def __init__(self, ranker: RowNetwork) -> None:
        super().__init__(
            len(WIDE_INPUTS), len(COMPETITOR_INPUTS), nn.Linear(len(COMPETITOR_INPUTS), 1)
        )
        self.ranker = ranker

    @override
    def derive(self, rows: Tensor) -> Tensor:
        return rows[:, len(INPUTS) :]

    @override
    def bounded_logits(self, rows: Tensor) -> Tensor:
        return super().bounded_logits(rows) + self.ranker.bounded_logits(rows[:, : len(INPUTS)])


class Cleaner(RowNetwork):
    """Scores whether a track is real rather than fake, by a logistic regression.

    Its inputs are the numbers of measurements, outliers and holes, ndf and chi2. Fakes are few, so
    further inputs and hidden layers gave no better results.
    """

    layers: nn.Linear

    def __init__(self) -> None:
        width = len(_CLEANER_COUNTS) + 1
        super().__init__(len(INPUTS), width, nn.Linear(width, 1).requires_grad_(False))

    def fit(self, rows: np.ndarray, real: np.ndarray) -> None:
        """Fit the regression to convergence, which gradient descent would not reach in time.

        It uses the present input scaling, so call `fit_scaling` first.

        Args:
            rows: (tracks, 8 or more).
            real: Whether each track is real. With only one class, all tracks get the same score.
        """
        from sklearn.linear_model import LogisticRegression

        self.layers.weight.zero_()
        if real.any() and not real.all():
            inputs = self.standardised(self.tensor(rows)).cpu().double()
            fitted = LogisticRegression(max_iter=1000).fit(inputs, real)
            self.layers.weight.copy_(torch.from_numpy(fitted.coef_))
            self.layers.bias.copy_(torch.from_numpy(fitted.intercept_))

    @override
    def derive(self, rows: Tensor) -> Tensor:
        return torch.stack([*(rows[:, column] for column in _CLEANER_COUNTS), _chi2(rows)], dim=1)
