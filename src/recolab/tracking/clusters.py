"""The last step of both of ACTS's ML selections."""

import numpy as np


def best_of_each(clusters: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The position of each cluster's top score; on a tie, the first."""
    by_score = np.argsort(-scores, kind="stable")
    return np.sort(by_score[np.unique(clusters[by_score], return_index=True)[1]])
