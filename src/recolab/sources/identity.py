"""What tells one event from another in a table: its number, and its run or file if given."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from recolab.sources.headings import Column, plain_heading

EVENT = Column("event", aliases=("event number", "event id", "event no", "evt"), is_id=True)
RUN = Column("run", numeric=False, required=False, aliases=("run number", "run id", "run no"))
FILE = Column("file", numeric=False, required=False, aliases=("file name",))
# In CMS's data, event numbers repeat between the luminosity blocks of a run.
BLOCK = Column("lumi", numeric=False, required=False, aliases=("luminosity block", "lumi block"))
IDENTITY = (FILE, RUN, BLOCK, EVENT)


def identity_headings(headings: Iterable[str]) -> dict[str, str]:
    """From `file`, `run`, `lumi` and `event` to the heading of each, for those that are there."""
    spelt = {plain_heading(heading): heading for heading in headings}
    return {
        column.name: spelt[name]
        for column in IDENTITY
        for name in map(plain_heading, reversed((column.name, *column.aliases)))
        if name in spelt
    }


def group_rows(keys: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's event, counted from 0 in the order of first rows, and each event's `keys`."""
    events = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    return events, keys.iloc[np.unique(events, return_index=True)[1]].reset_index(drop=True)
