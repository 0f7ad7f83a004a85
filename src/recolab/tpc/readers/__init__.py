"""Streaming readers for the files that TPC groups hold, and for events in memory."""

from recolab.tpc.readers.arrays import Arrays
from recolab.tpc.readers.gadget import GadgetRuns
from recolab.tpc.readers.loading import read, stream
from recolab.tpc.readers.reader import Reader

__all__ = ["Arrays", "GadgetRuns", "Reader", "read", "stream"]
