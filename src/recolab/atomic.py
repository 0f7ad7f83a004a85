"""Writing files and folders so that they appear whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recolab.errors import InputError

_DRAFT = ".partial-"


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a hidden sibling to write (a file or a folder); it becomes `target` on success.

    A sibling is on the same file system, which a rename needs to be atomic. It keeps the suffix,
    from which several writers take the format.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{_DRAFT}{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield draft
        draft.replace(target)
    finally:
        _remove(draft)


def write_text(target: Path, text: str) -> None:
    with atomic_path(target) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def staged_into(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill. On success its entries move into `folder`, replacing none."""
    draft = folder / f"{_DRAFT}{uuid.uuid4().hex[:8]}-results"
    draft.mkdir()
    try:
        yield draft
        entries = sorted(draft.iterdir())
        if taken := [entry.name for entry in entries if (folder / entry.name).exists()]:
            kept = draft.rename(folder / draft.name.removeprefix(_DRAFT))
            raise InputError(
                f"{folder} already has a {taken[0]}, so the new files are in {kept}. "
                "Choose an empty hydra.run.dir next time."
            )
        for entry in entries:
            entry.rename(folder / entry.name)
    finally:
        _remove(draft)


def remove_drafts(folder: Path, name: str = "*") -> None:
    """Clear what killed writers left of `name`. No writer of it may be at work."""
    for draft in list(folder.glob(f"{_DRAFT}*-{name}")):
        _remove(draft)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
