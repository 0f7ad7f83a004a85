"""From what the user gave as a path to the files that it means."""

import glob
import re
from collections.abc import Collection
from pathlib import Path

from recolab.errors import InputError


def find_files(path: str | Path, suffixes: Collection[str]) -> list[Path]:
    """The file itself, or those in a folder or glob that end in one of the lower-case `suffixes`.

    Hidden files are passed over, and `run_2` comes before `run_10`.
    """
    given = Path(path).expanduser()
    if given.is_file():
        return [given]
    found = list(given.iterdir() if given.is_dir() else _matches(given))
    if not found:
        raise InputError(
            f"{given} is empty." if given.is_dir() else f"Nothing is found at {given}."
        )
    files = [
        file
        for file in found
        if file.is_file()
        and not file.name.startswith(".")
        and file.name.lower().endswith(tuple(suffixes))
    ]
    if not files:
        raise InputError(f"{given} has no file that ends in {', '.join(sorted(suffixes))}.")
    return sorted(files, key=_natural_order)


def _matches(pattern: Path) -> list[Path]:
    # Path.glob takes no absolute patterns.
    return [Path(match) for match in glob.glob(str(pattern), recursive=True)]  # noqa: PTH207


def _natural_order(file: Path) -> list[str | int]:
    pieces = re.split(r"([0-9]+)", str(file))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
