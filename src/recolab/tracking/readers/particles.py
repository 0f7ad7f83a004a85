"""Reading the simulated particles, which show what the CKF itself has lost."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recolab.errors import InputError
from recolab.sources.tables import Column, read_table
from recolab.tracking.readers import files

SELECTED = "particles_selected"
PARTICLE_STEMS = (SELECTED, "particles_simulated", "particles_final", "particles")

# An id's five parts. They have a column each from v44, and before that so many bits of one number.
_ID_BITS = {"pv": 12, "sv": 12, "part": 16, "gen": 8, "subpart": 16}
_MOMENTUM = ("px", "py", "pz")


class Particles(NamedTuple):
    ids: list[tuple[int, ...]]
    eta: np.ndarray
    pt: np.ndarray  # GeV

    def among(self, names: Iterable[str]) -> np.ndarray:
        """Whether each is one of these values of a track file's `particleId`."""
        found = {tuple(map(int, re.findall(r"\d+", name))) for name in names}
        return np.array([particle in found for particle in self.ids], bool)


def read_particles(file: Path, min_pt: float = 0.0, max_eta: float = np.inf) -> Particles:
    """The charged ones within those cuts. A file of selected particles has had its own cuts."""
    is_packed = b"subpart" not in files.head(file).lower()
    names = ["particle_id"] if is_packed else [f"particle_id_{part}" for part in _ID_BITS]
    columns = [*(Column(name, numeric=False) for name in names), *map(Column, (*_MOMENTUM, "q"))]
    rows = files.full_rows(read_table(file, columns), f"{file}, line")
    px, py, pz = rows[list(_MOMENTUM)].to_numpy(float).T
    pt = np.hypot(px, py)
    eta = np.arcsinh(pz / np.maximum(pt, 1e-9))
    wanted = rows["q"].to_numpy() != 0
    if not file.stem.endswith(SELECTED):
        wanted &= (pt >= min_pt) & (np.abs(eta) <= max_eta)
    # As text, since a float cannot hold 64 bits. pandas may have saved 7 as 7.0.
    cells = rows.loc[wanted, names].to_numpy()
    try:
        ids = [tuple(int(cell.removesuffix(".0")) for cell in row) for row in cells]
    except ValueError as error:
        raise InputError(f"{file} has a particle id that is no whole number.") from error
    return Particles([_unpack(*row) for row in ids] if is_packed else ids, eta[wanted], pt[wanted])


def _unpack(number: int) -> tuple[int, ...]:
    ends = np.cumsum(list(_ID_BITS.values())).tolist()
    return tuple(
        (number >> (64 - end)) % (1 << bits)
        for end, bits in zip(ends, _ID_BITS.values(), strict=True)
    )
