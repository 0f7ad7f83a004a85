"""Where recolab keeps what it can make again: simulated data and compiled loops."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

# For each module. Every upgrade, environment and kind of CPU that shares the cache needs one.
MOST_FOLDERS = 20

_PACKAGE = Path(__file__).parent
# A pattern, since parsing the modules would slow every start.
_IMPORT = re.compile(r"^ *(?:from|import) recolab\b([\w.]*)(?: import (\([^)]*\)|.*))?", re.M)


def cache_root() -> Path:
    """The folder that `RECOLAB_CACHE` names, or else `recolab` in the user's cache."""
    return Path(os.environ.get("RECOLAB_CACHE") or platformdirs.user_cache_dir("recolab"))


def compiled_folder(source: Path, target: str, chosen_root: str = "") -> Path | None:
    """Make and return the cache folder for one module's compiled loops on this kind of CPU.

    Only the 20 folders of this module that were used last are kept; older ones are deleted.

    Args:
        source: The module's file. Its folder changes with it, and with each module of recolab that
            it imports, since their functions and constants are compiled into its loops.
        target: A description of the CPU and the compiler.
        chosen_root: A folder to try before recolab's own cache.

    Returns:
        The folder, or None if not even a temporary one can be written.
    """
    key = hashlib.sha256(target.encode())
    for file in sorted(sources_behind(source)):
        key.update(os.fsencode(file) + _read(file)[0])
    return _first_writable(f"{source.parent.name}.{source.stem}", key.hexdigest()[:20], chosen_root)


def sources_behind(source: Path) -> set[Path]:
    """Return `source` and the files of recolab that it imports, directly or through others."""
    found, waiting = {source}, [source]
    while waiting:
        new = _read(waiting.pop())[1] - found
        found |= new
        waiting += new
    return found


def _read(file: Path) -> tuple[bytes, frozenset[Path]]:
    """The file's hash, and the files that it imports. A notebook may reload an edited one."""
    status = file.stat()
    return _read_version(file, status.st_mtime_ns, status.st_size)


@cache
def _read_version(file: Path, changed: int, size: int) -> tuple[bytes, frozenset[Path]]:
    content, candidates = file.read_bytes(), []
    for module, names in _IMPORT.findall(content.decode()):
        home = _PACKAGE.joinpath(*module.split("."))
        candidates += [home / "__init__.py", home.with_suffix(".py")]
        if home.is_dir():  # the names may be its modules
            for name in re.findall(r"\w+", names):
                candidates += [home / name / "__init__.py", home / f"{name}.py"]
    return hashlib.sha256(content).digest(), frozenset(filter(Path.is_file, candidates))


@cache
def _first_writable(module: str, key: str, chosen_root: str) -> Path | None:
    for root in _roots(chosen_root):
        folder = root / "compiled" / module / key
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            _forget_unused(folder)
            return folder
    return None


def _roots(chosen_root: str) -> Iterator[Path]:
    if chosen_root:
        yield Path(chosen_root, "recolab").absolute()
    yield cache_root().absolute()
    yield Path(platformdirs.user_cache_dir("recolab")).absolute()
    with suppress(OSError, AttributeError):  # Windows has no getuid
        private = Path(tempfile.gettempdir(), f"recolab-{os.getuid()}")
        private.mkdir(mode=0o700, exist_ok=True)
        # What is cached gets run, so no other user may be able to put anything there.
        status = private.lstat()
        if status.st_uid == os.getuid() and not status.st_mode & 0o022:
            yield private


def _forget_unused(in_use: Path) -> None:
    """Of this folder and its siblings, keep the `MOST_FOLDERS` that were used last."""
    with suppress(OSError):  # another process may be doing the same
        os.utime(in_use)
        others = sorted(set(in_use.parent.iterdir()) - {in_use}, key=os.path.getmtime, reverse=True)
        for folder in others[MOST_FOLDERS - 1 :]:
            shutil.rmtree(folder, ignore_errors=True)
