"""The anchor of an event: the hit from which the positions of its other hits are counted.

The anchor `strongest` is the hit with the most charge, which may be a stray saturated hit. The
anchor `central` avoids that: it is the strongest hit near the event's dense middle, which a few
steps of mean shift find. Position breaks ties in charge, so the order of hits does not matter.
"""

from typing import Literal

import numpy as np

from recolab.sparse import algebra
from recolab.sparse.algebra import Count, Matrix, Vector, columns, event_max, join
from recolab.tpc.data.detector import Detector

Anchor = Literal["strongest", "central"]

NEAR = 4.0  # cells: the width of the mean shift's window
SHIFTS = 3
X, Y, Z, CHARGE = range(4)  # the columns of the hits


def from_anchor(
    points: Matrix, events: Vector, count: Count, anchor: Anchor, detector: Detector
) -> Matrix:
    """Compute each hit's position relative to its event's anchor, in PyTorch or in an ONNX graph.

    Args:
        points: (hits, 4): x, y, z in mm and charge.
        events: (hits,): the index of each hit's event in the batch.
        count: The number of events.
        anchor: Which hit is the anchor.
        detector: Its cell sets the distance that counts as near the middle.

    Returns:
        (hits, 3): x, y and z in mm.
    """
    if anchor == "central":
        is_candidate = _near_the_middle(points, events, count, detector)
    else:
        is_candidate = algebra.ones_column(points) > 0.0
    of_anchor = {}
    for column in (CHARGE, X, Y, Z):  # each one breaks the ties of those before
        values = columns(points, column, column + 1)
        of_anchor[column] = event_max(algebra.where(is_candidate, values, -np.inf), events, count)
        is_candidate = is_candidate & algebra.equal(values, of_anchor[column])
    return columns(points, 0, 3) - join(of_anchor[X], of_anchor[Y], of_anchor[Z])


def _near_the_middle(points: Matrix, events: Vector, count: Count, detector: Detector) -> Matrix:
    """Mark the hits that are about as near to their event's dense middle as its nearest hit."""
    per_mm = 1 / (NEAR * detector.cell * np.array([1, 1, detector.aspect]))
    places = columns(points, 0, 3) * algebra.constant(per_mm.astype(np.float32), like=points)
    weights = algebra.ones_column(points)
    for _ in range(1 + SHIFTS):
        sums = algebra.sum_by_event(join(places * weights, weights), events, count)
        middles = columns(sums, 0, 3) / columns(sums, 3, 4)
        apart = places - algebra.rows(middles, events)
        squared_distances = algebra.as_column(algebra.row_sum(apart * apart))
        weights = 1.0 / (squared_distances + 1.0)
    return squared_distances + event_max(-squared_distances, events, count) <= 1.0
