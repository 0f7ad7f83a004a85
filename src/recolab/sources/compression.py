"""Text files that may be compressed."""

import bz2
import gzip
import lzma
import zlib
from pathlib import Path
from typing import Any, TextIO

from backports import zstd

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
UNREADABLE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)


def with_compressed(*suffixes: str) -> tuple[str, ...]:
    """Return each suffix plain and with each of `OPENERS` appended, as in ".lhe" and ".lhe.gz"."""
    return tuple(name + packing for name in suffixes for packing in ("", *OPENERS))


def open_compressed(file: Path) -> TextIO:
    """Open a UTF-8 text file, which its suffix may mark as compressed.

    A byte that is not valid UTF-8 is replaced, so that it spoils only its own event.
    """
    opener = OPENERS.get(file.suffix.lower(), open)
    return opener(file, "rt", encoding="utf-8-sig", errors="replace")
