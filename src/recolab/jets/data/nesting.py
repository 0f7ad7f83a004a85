"""Nested and masked lists of particles as plain events, and the way back for results."""

import awkward as ak
import numpy as np

from recolab.jets.data.arrays import (
    event_of_each,
    momentum_fields,
    positions,
)
from recolab.jets.data.kinematics import COMPONENTS
from recolab.jets.data.masks import is_masked_out


class Nesting:
    """Flattens nested lists of particles to a list of events, and nests results the same way.

    Each innermost list counts as one event. A flat array of particles is a single event.

    Args:
        particles: Records of four-momenta, or a record of lists. Any list or particle may be None.

    Attributes:
        particles: One list for each innermost list that is not None, without its masked particles.
        positions: For those particles end to end, each one's position in its list as given.
    """

    def __init__(self, particles: ak.Array) -> None:
        if not particles.fields and not ak.count(particles):  # empty lists have no fields
            particles = ak.zip(dict.fromkeys(COMPONENTS, ak.values_astype(particles, float)))
        fields = momentum_fields(particles.fields)
        depth = particles[list(fields.values())[-1]].ndim if fields else 0
        if depth > particles.ndim:  # records of lists
            columns = {field: particles[field] for field in particles.fields}
            particles = ak.zip(columns, depth_limit=depth)
        self._single = particles.ndim == 1
        lists = ak.from_regular(particles[np.newaxis] if self._single else particles, axis=None)
        # From the outside in: which entries are there, and the lengths of those that hold lists.
        self._levels: list[tuple[np.ndarray, np.ndarray | None]] = []
        while lists.ndim > 1:
            present, lists = _without_gaps(lists)
            lengths = ak.to_numpy(ak.num(lists))
            self._levels.append((present, lengths if lists.ndim > 2 else None))
            lists = ak.flatten(lists)
        present = ~is_masked_out(lists)  # padding and masked particles keep their places
        _, flat = _without_gaps(lists if present.all() else lists[present])
        counts = np.bincount(event_of_each(lengths)[present], minlength=len(lengths))
        self.particles, self.positions = ak.unflatten(flat, counts), positions(lengths)[present]

    def is_shaped_like(self, other: "Nesting") -> bool:
        """Return whether `other` is nested alike. The innermost lists may differ in length."""
        return self._shape() == other._shape()

    def _shape(self) -> list[object]:
        return [np.asarray(part).tolist() for level in self._levels for part in level]

    def restore(self, results: ak.Array) -> ak.Array:
        """Give `results`, one for each list of `particles`, the input's nesting and its Nones."""
        for present, lengths in reversed(self._levels):
            results = results if lengths is None else ak.unflatten(results, lengths)
            results = with_gaps(results, present)
        return results[0] if self._single else results

    def name(self, position: int) -> str:
        """Return what messages call the outermost event that holds the list at `position`."""
        for present, lengths in reversed(self._levels):
            if lengths is not None:
                position = int(np.searchsorted(np.cumsum(lengths), position, "right"))
            position = np.flatnonzero(present)[position]
        return f"Event {position}"


def _without_gaps(values: ak.Array) -> tuple[np.ndarray, ak.Array]:
    """Return a mask of the entries that are not None, and those entries."""
    if not values.layout.is_option:
        return np.ones(len(values), bool), values
    present = np.asarray(values.layout.mask_as_bool(valid_when=True))
    return present, ak.Array(values.layout.project(), behavior=values.behavior)


def with_gaps(values: ak.Array, present: np.ndarray) -> ak.Array:
    """Spread `values` over the places that the mask `present` marks, with None in the others."""
    if present.all():
        return values
    index = ak.index.Index64(np.where(present, np.cumsum(present) - 1, -1))
    layout = ak.contents.IndexedOptionArray.simplified(index, values.layout)
    return ak.Array(layout, behavior=values.behavior)
