"""Streaming readers for the files that TPC groups hold."""

from recolab.tpc.readers.stream import Reader, ReadLog

__all__ = ["ReadLog", "Reader"]
