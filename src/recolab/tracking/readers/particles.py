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

# An id's five parts. They have a column each from v44, and before that these bits of one number.
_ID_BITS = {"pv": 12, "sv": 12, "part": 16, "gen": 8, "subpart": 16}
_MOMENTUM = ("px", "py", "pz")


class Particles(NamedTuple):
    """One event's simulated particles.

    Attributes:
        ids: Each particle's ACTS barcode, as its five parts.
        eta: Each particle's pseudorapidity.
        pt: Each particle's pT, in GeV.
    """

    ids: list[tuple[int, ...]]
    eta: np.ndarray
    pt: np.ndarray

    def among(self, names: Iterable[str]) -> np.ndarray:
        """Return a boolean mask of the particles whose id is in `names`.

        `names` are ids as text, as in the `particleId` column of a track file.
        """
        found = {tuple(map(int, re.findall(r"\d+", name))) for name in names}
        return np.array([particle in found for particle in self.ids], bool)


def read_particles(file: Path, min_pt: float = 0.0, max_eta: float = np.inf) -> Particles:
    """Read the charged particles from one event's file of ACTS's CsvParticleWriter.

    Args:
        file: The file. If it is a `particles_selected` file, which has had ACTS's own cuts, the two
            cuts below are not applied.
        min_pt: The lowest pT, in GeV.
        max_eta: The largest |eta|.

    Raises:
        InputError: If the file cannot be read, or lacks a column or a cell.
    """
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
    if is_packed:
        ids = [_unpack(number) for (number,) in ids]
    return Particles(ids, eta[wanted], pt[wanted])


def _unpack(number: int) -> tuple[int, ...]:
    """Split a barcode from before ACTS v44 into its five parts."""
    ends = np.cumsum(list(_ID_BITS.values())).tolist()
    return tuple(
        (number >> (64 - end)) % (1 << bits)
        for end, bits in zip(ends, _ID_BITS.values(), strict=True)
    )
