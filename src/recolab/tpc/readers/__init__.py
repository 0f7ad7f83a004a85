"""Streaming readers for the files that TPC groups hold."""

from recolab.tpc.readers.arrays import Arrays
from recolab.tpc.readers.gadget_runs import GadgetRuns
from recolab.tpc.readers.stream import Reader, ReadLog

__all__ = ["Arrays", "GadgetRuns", "ReadLog", "Reader"]
