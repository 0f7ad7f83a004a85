"""Folders of simulated data, made once and shared between runs."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from recolab.atomic import atomic_path, remove_drafts
from recolab.cache_folders import cache_root
from recolab.locks import take_lock


def cached_folder(name: str, recipe: Mapping[str, Any], fill: Callable[[Path], None]) -> Path:
    """Return the cache's folder for a recipe, and have `fill` write it first if it is not there.

    The cache is in `$RECOLAB_CACHE`, or else in the user's cache folder. Parallel jobs wait for the
    first to finish, and an interrupted `fill` leaves no entry.

    Args:
        name: The start of the folder's name, such as the field.
        recipe: Everything that determines the content, as data that JSON can hold. Its hash ends
            the folder's name, and it is saved there as `recipe.json`.
        fill: Writes the content into the empty folder that it is given.
    """
    description = json.dumps(recipe, sort_keys=True, indent=1)
    folder = cache_root() / f"{name}-{hashlib.sha256(description.encode()).hexdigest()[:16]}"
    if folder.exists():  # with no lock, so that a read-only cache serves
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with take_lock(Path(f"{folder}.lock")):
        if not folder.exists():
            remove_drafts(folder.parent, folder.name)
            with atomic_path(folder) as draft:
                draft.mkdir()
                fill(draft)
                (draft / "recipe.json").write_text(description, encoding="utf-8")
    return folder
