"""Ten numbers an event that need no training: the baseline that an embedding has to beat."""

import numpy as np

from recolab.tpc.events import Events


def summary_features(events: Events) -> np.ndarray:
    """Logs of the hit count and of the total, largest, mean and median charge; the spread in x, y
    and z; the mean radius; and the mean z. Zeros for an empty event."""
    features = np.zeros((len(events), 10))
    for row, cloud in zip(features, events, strict=True):
        if len(cloud):
            x, y, z, charge = cloud.T.astype(float)
            amounts = [len(cloud), charge.sum(), charge.max(), charge.mean(), np.median(charge)]
            row[:5] = np.log1p(np.maximum(amounts, 0))
            row[5:] = x.std(), y.std(), z.std(), np.hypot(x, y).mean(), z.mean()
    return features
