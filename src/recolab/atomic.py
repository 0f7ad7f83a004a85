"""Writing files so that they appear whole or not at all, and replace nothing unless asked to."""

import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from recolab.errors import InputError

_DRAFT = ".partial-"


@contextmanager
def atomic_path(target: Path, replace: bool = False) -> Iterator[Path]:
    """Yield a hidden path beside `target`, which is renamed to `target` if the block succeeds.

    The caller makes a file or a folder there. It is removed if the block raises. The parent folder
    is made if need be.

    The path is on the same file system, which a rename needs to be atomic. It keeps the suffix,
    from which several writers take the format.

    Raises:
        InputError: `target` exists at the end of the block, and `replace` is false.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_of(target)
    try:
        yield draft
        if not replace and os.path.lexists(target):
            raise InputError(f"{target} exists already. Choose another name, or remove it.")
        draft.replace(target)
    finally:
        _remove(draft)


def write_text(target: Path, text: str, replace: bool = False) -> None:
    """Write a UTF-8 file whole or not at all.

    Raises:
        InputError: The file exists, and `replace` is false.
    """
    with atomic_path(target, replace) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """Yield a new, hidden folder inside `folder`, for files that `publish` then moves up.

    The end of the block removes it, with all that was not published.
    """
    draft = _draft_of(folder / "results")
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        _remove(draft)


def publishable(draft: Path, own: Collection[str] = ()) -> list[str]:
    """List the draft's files, after checking that none would replace a file of the user's.

    Args:
        draft: A folder from `draft_in`.
        own: The files beside the draft that the same run wrote earlier, and so may replace.

    Returns:
        The files' paths, relative to the draft.

    Raises:
        InputError: A name is taken. The draft is then kept under a visible name, so that no work is
            lost either.
    """
    folder = draft.parent
    names = sorted(str(file.relative_to(draft)) for file in draft.rglob("*") if not file.is_dir())
    for name in names:
        blocked = any((folder / parent).is_file() for parent in Path(name).parents)
        if blocked or (name not in own and os.path.lexists(folder / name)):
            kept = draft.rename(folder / draft.name.removeprefix(_DRAFT))
            raise InputError(
                f"{folder} already has a {name}, which is left as it is. The new files are in "
                f"{kept}. Choose an empty folder next time."
            )
    return names


def publish(draft: Path, names: Collection[str]) -> None:
    """Move the named files from the draft into its parent folder, replacing any that exist.

    This checks nothing, so take `names` from `publishable`.
    """
    for name in names:
        (draft.parent / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(draft.parent / name)


def remove_drafts(folder: Path, name: str = "*") -> None:
    """Delete the drafts in `folder` that killed processes left of the glob `name`.

    Call this only when no other process is writing them.
    """
    for draft in list(folder.glob(f"{_DRAFT}*-{name}")):
        _remove(draft)


def _draft_of(target: Path) -> Path:
    return target.with_name(f"{_DRAFT}{uuid.uuid4().hex[:8]}-{target.name}")


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
