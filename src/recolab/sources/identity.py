"""The columns that identify an event in a table: `event`, and any `file`, `run` and `lumi`."""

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
    """Find which of a table's `headings` identify its events, however they are spelt.

    Returns:
        A dict from `file`, `run`, `lumi` and `event` to the heading as the table spells it. Columns
        that the table lacks are left out.
    """
    spelt = {plain_heading(heading): heading for heading in headings}
    found = {}
    for column in IDENTITY:
        for name in map(plain_heading, (column.name, *column.aliases)):
            if name in spelt:
                found[column.name] = spelt[name]
                break
    return found


def group_rows(keys: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Group a table's rows into events, by the values of all columns of `keys`.

    Returns:
        (rows,) each row's event, counted from 0 in the order in which events first appear; and a
        table with a row of keys for each event, in that order.
    """
    events = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    _, first_rows = np.unique(events, return_index=True)
    return events, keys.iloc[first_rows].reset_index(drop=True)
