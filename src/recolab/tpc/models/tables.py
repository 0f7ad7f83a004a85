"""A network's answers as the table that `predict` returns and writes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from recolab.tpc.data.events import UNKNOWN, Events
from recolab.tpc.data.range_energy import RangeEstimator, measured
from recolab.tpc.models.abstention import REASON_NAMES, Reason
from recolab.tpc.models.inference import Inferred


def event_table(
    events: Events,
    inferred: Inferred,
    classes: Sequence[str],
    range_estimator: RangeEstimator = "spread",
) -> pd.DataFrame:
    """Make a row for each event, with the columns that `EventNetwork.predict` describes.

    Args:
        events: The events, whose range and energy are measured here.
        inferred: A network's answers for them.
        classes: That network's classes; none for an encoder.
        range_estimator: How a track's range is measured.
    """
    table = events.identity().assign(hits=events.lengths)
    if classes:
        has_hits = events.lengths > 0  # an empty event is of no class
        likeliest = pd.Series(np.array(classes)[inferred.logits.argmax(axis=1)]).where(has_hits)
        table["prediction"] = likeliest.mask(inferred.reasons != Reason.NONE, UNKNOWN)
        probabilities = scipy.special.softmax(inferred.logits, axis=1)
        probabilities[~has_hits] = np.nan
        table[[f"p_{name}" for name in classes]] = probabilities
        table["reason"] = REASON_NAMES[inferred.reasons]
    return table.join(measured(events, range_estimator))
