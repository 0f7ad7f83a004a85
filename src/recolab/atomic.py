"""Writing files and folders so that they appear whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a hidden sibling to write (a file or a folder); it becomes `target` on success.

    A sibling is on the same file system, which a rename needs to be atomic. It keeps the suffix,
    from which several writers take the format.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".partial-{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield draft
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    with atomic_path(target) as draft:
        draft.write_text(text, encoding="utf-8")
