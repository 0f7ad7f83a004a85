"""Streaming readers for the files that TPC groups hold, and for events in memory.

`read` and `stream` are for scripts. Both use a `Reader`, which picks the module for each file's
format. That module yields a `cloud.Cloud` for each event, and `checks` turns those into `Events`.
`labels`, `gates` and `track_column` read the events' classes and the hits' true tracks.
"""

from recolab.tpc.readers.arrays import Arrays
from recolab.tpc.readers.gadget import GadgetRuns
from recolab.tpc.readers.loading import read, stream
from recolab.tpc.readers.reader import Reader

__all__ = ["Arrays", "GadgetRuns", "Reader", "read", "stream"]
