"""The base class of the networks that embed and classify whole events."""

import warnings

import numpy as np
import pandas as pd

from recolab.tpc.data.events import Events
from recolab.tpc.data.range_energy import RangeEstimator
from recolab.tpc.models.abstention import Reason
from recolab.tpc.models.inference import infer
from recolab.tpc.models.tables import event_table
from recolab.tpc.models.voxel_network import VoxelNetwork

GIVE_THE_GAIN = (
    "Some events are unknown because their class depends on a gain that their run does not tell. "
    "Read more of its events at once, or give the gain: "
    'read(..., calibration={"counts_per_mev": ..., "pedestal": ...}).'
)


class EventNetwork(VoxelNetwork):
    """A network that gives each TPC event an embedding and, if it has `classes`, a class.

    A subclass passes the `width` of its embedding and all other arguments of `VoxelNetwork` to this
    constructor, builds its layers, and defines `encode`. It then trains, probes and exports like
    the networks that recolab ships.
    """

    def embed(self, events: Events) -> np.ndarray:
        """Compute one embedding vector for each event.

        The hits are first converted to the units of the network's training, if those are known. An
        encoder uses only a calibration that was given to `read`; a classifier also uses an
        estimated one. The network runs in evaluation mode, without gradients.

        Args:
            events: Hits as `recolab.tpc.read` returns them.

        Returns:
            A float32 array of the shape (len(events), width), in the order of `events`.

        Raises:
            InputError: An event has a hit too far out for the network's voxels.
        """
        return infer(self, events, every_calibration=False).embeddings

    def predict(self, events: Events, range_estimator: RangeEstimator = "spread") -> pd.DataFrame:
        """Classify and measure each event, as `recolab predict` does for `events.csv`.

        It warns if some events are "unknown" because their class depends on a gain that was neither
        given nor could be estimated.

        Args:
            events: Hits as `recolab.tpc.read` returns them.
            range_estimator: How a track's range is measured, "spread" or "extent".

        Returns:
            A row for each event, in the order of `events`: the columns of `Events.identity`, the
            number of `hits`, `range` in mm, `energy`, and `energy_unit` ("MeV" or "counts"). A
            classifier adds its `prediction`, a probability `p_<class>` for each class, and the
            `reason` why a prediction is "unknown". An empty event has NaN probabilities, and no
            class.

        Raises:
            InputError: An event has a hit too far out for the network's voxels.
        """
        inferred = infer(self, events)
        if (inferred.reasons == Reason.GAIN_UNCLEAR).any():
            warnings.warn(GIVE_THE_GAIN, stacklevel=2)
        return event_table(events, inferred, self.classes, range_estimator)
