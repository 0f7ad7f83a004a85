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
    """The innermost lists of particles, and how to put one result for each back in its place."""

    def __init__(self, particles: ak.Array) -> None:
        if not particles.fields and not ak.count(particles):  # empty lists have no fields
            particles = ak.zip(dict.fromkeys(COMPONENTS, ak.values_astype(particles, float)))
        fields = momentum_fields(particles.fields)
        if fields and (depth := particles[fields.popitem()[1]].ndim) > particles.ndim:
            columns = {field: particles[field] for field in particles.fields}  # records of lists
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
        """Whether the two have their innermost lists in the same places."""
        mine, theirs = (
            [np.asarray(part).tolist() for level in each._levels for part in level]
            for each in (self, other)
        )
        return mine == theirs

    def restore(self, results: ak.Array) -> ak.Array:
        for present, lengths in reversed(self._levels):
            results = results if lengths is None else ak.unflatten(results, lengths)
            results = with_gaps(results, present)
        return results[0] if self._single else results

    def name(self, position: int) -> str:
        """Of the event that holds the list at `position`."""
        for present, lengths in reversed(self._levels):
            if lengths is not None:
                position = int(np.searchsorted(np.cumsum(lengths), position, "right"))
            position = np.flatnonzero(present)[position]
        return f"Event {position}"


def _without_gaps(values: ak.Array) -> tuple[np.ndarray, ak.Array]:
    """Which entries are not None, and those."""
    if not values.layout.is_option:
        return np.ones(len(values), bool), values
    present = np.asarray(values.layout.mask_as_bool(valid_when=True))
    return present, ak.Array(values.layout.project(), behavior=values.behavior)


def with_gaps(values: ak.Array, present: np.ndarray) -> ak.Array:
    if present.all():
        return values
    index = ak.index.Index64(np.where(present, np.cumsum(present) - 1, -1))
    layout = ak.contents.IndexedOptionArray.simplified(index, values.layout)
    return ak.Array(layout, behavior=values.behavior)
