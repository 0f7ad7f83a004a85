"""GADGET II's pads: where each lies, and which electronics channel reads it."""

from pathlib import Path

import numpy as np

from recolab.errors import InputError
from recolab.sources.number_lists import read_number_list
from recolab.sources.text import whole_numbers

PITCH = 2.2  # mm
RADIUS = 39.39
PAD_COUNT = 1020
VETO_PADS = (253, 254, 508, 509, 763, 764, 1018, 1019)
AUXILIARY = 65535  # the pad number of a channel that reads no pad
ADDRESS = ("cobo", "asad", "aget", "channel")


def pad_centres(file: str | None) -> np.ndarray:
    """(pads, 2) in mm, from a `padxy.txt` or else as built. Veto pads have no place as built."""
    if file is not None:
        path = Path(file).expanduser()
        centres = read_number_list(path, {"x": r"\bx", "y": r"\by"}).to_numpy(float)
        if len(centres) != PAD_COUNT:
            raise InputError(f"{path} has {len(centres)} pads, and GADGET II has {PAD_COUNT}.")
        return centres
    rows, columns = np.indices((18, 18)).reshape(2, -1)
    quadrant = PITCH * (np.column_stack([columns, rows]) + 0.5)
    unmapped = (np.maximum(rows, columns) == 17) & (np.minimum(rows, columns) == 3)
    quadrant = quadrant[(np.hypot(*quadrant.T) <= RADIUS) & ~unmapped]
    quadrant = np.vstack([quadrant, np.full((2, 2), np.nan)])
    return np.vstack([quadrant * signs for signs in ((1, -1), (-1, -1), (-1, 1), (1, 1))])


def channel_table(file: str) -> dict[tuple[int, ...], int]:
    """From a channel's CoBo, AsAd, AGET and channel numbers to its pad."""
    path = Path(file).expanduser()
    table = read_number_list(path, {name: rf"\b{name}" for name in (*ADDRESS, "pad")})
    table = table.apply(whole_numbers, args=(path,)).drop_duplicates()
    if len(table) and table.iloc[0].tolist() == [0, 1, 2, 3, 4] and (table["pad"] == 4).sum() > 1:
        table = table.iloc[1:]  # column numbers, as pandas writes them for a header
    if table.empty:
        raise InputError(f"{path} lists no channel.")
    if len(twice := table[table.duplicated(list(ADDRESS))]):
        raise InputError(f"{path}, line {twice.index[0]}: this channel already has another pad.")
    return {tuple(address): pad for *address, pad in table.to_numpy().tolist()}
