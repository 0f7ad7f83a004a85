"""Finding the files that a user's path, folder or glob refers to."""

import glob
import re
from collections.abc import Collection
from pathlib import Path

from recolab.errors import InputError
from recolab.sources.reading import ReadLog


def find_files(
    path: str | Path, suffixes: Collection[str], read_log: ReadLog | None = None
) -> list[Path]:
    """List the files at a path in natural order, with `run_2` before `run_10`.

    Args:
        path: A folder, a glob, or one file, which is taken whatever its suffix. Subfolders are
            searched only by a glob that says so, as with `**`.
        suffixes: The endings, in lower case, of the files to take from a folder or glob.
        read_log: Gets a remark on each entry that is passed over, such as a hidden file.

    Raises:
        InputError: If no file is found.
    """
    given = Path(path).expanduser()
    if given.is_file():
        return [given]
    found = list(given.iterdir() if given.is_dir() else _matches(given))
    if not found:
        if given.is_dir():
            raise InputError(f"{given} is empty.")
        raise InputError(f"Nothing is found at {given}.")
    files = []
    for file in sorted(found, key=_natural_order):
        if not file.name.lower().endswith(tuple(suffixes)) and not file.is_dir():
            reason = "its name ends in none of the suffixes that are read"
        elif file.name.startswith("."):
            reason = "it is hidden"
        elif not file.is_file():
            reason = "it is a folder" if file.is_dir() else "it is a broken link, or no plain file"
        else:
            files.append(file)
            continue
        if read_log is not None and not ("**" in str(given) and file.is_dir()):
            read_log.remark(file, f"is passed over: {reason}")
    if not files:
        raise InputError(f"{given} has no file that ends in {', '.join(sorted(suffixes))}.")
    return files


def _matches(pattern: Path) -> list[Path]:
    # Path.glob takes no absolute patterns.
    return [Path(match) for match in glob.glob(str(pattern), recursive=True)]  # noqa: PTH207


def _natural_order(file: Path) -> list[str | int]:
    pieces = re.split(r"([0-9]+)", str(file))
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
