"""`run.json`, which says what a folder holds, and the rules by which a run may take a folder.

Nothing heavy is imported: the record is written first, so that an early kill can be resumed too.
"""

import glob
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from recolab.atomic import remove_drafts, write_text
from recolab.errors import InputError

FORMAT_VERSION = 1
# The groups that a run's record keeps; with its config.yaml, they rebuild its config.
GROUPS = ("experiment", "data", "model", "optimizer", "scheduler", "sampler", "trainer")
OUTPUTS = (
    "config.yaml",
    "metrics.json",
    "report.html",
    "model.onnx",
    "checkpoints",
    "figures",
    "tables",
)


@dataclass
class RunRecord:
    command: str
    choices: dict[str, str]  # config group to option
    overrides: list[str]  # as typed; shown, and never applied
    directory: str = field(default_factory=lambda: str(Path.cwd()))  # of relative paths
    id: str = field(default_factory=lambda: secrets.token_hex(6))  # in W&B
    status: str = "unfinished"  # or finished, or failed
    error: str = ""
    format: int = FORMAT_VERSION

    @classmethod
    def read(cls, folder: Path) -> Self:
        file = folder / "run.json"
        try:
            content = json.loads(file.read_text(encoding="utf-8"))
            if content["format"] > FORMAT_VERSION:
                raise InputError(f"{folder} was written by a newer recolab. Upgrade recolab.")
            return cls(**content)
        except (FileNotFoundError, NotADirectoryError) as error:
            raise InputError(
                f"{folder} is not a run folder: it has no run.json. A run that was killed before "
                "it wrote one had done no work, so start it again."
            ) from error
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{file} is damaged: {error!r}") from error

    def write(self, folder: Path) -> None:
        write_text(folder / "run.json", json.dumps(asdict(self), indent=2) + "\n")


@contextmanager
def claim(folder: Path, record: RunRecord, settings: str, resume: bool) -> Iterator[RunRecord]:
    """Hold `folder` for one run, and record how that ends. `settings` is its config as YAML.

    An unfinished run in the folder goes on if `resume` says so, or if its settings are the same,
    as when a cluster starts a job again.
    """
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock", blocking=False).acquire()
    except Timeout as error:
        raise InputError(f"Another run is writing to {folder}. Wait for it, or stop it.") from error
    with lock:
        record = _continued(folder, settings, resume) or record
        for place in ("", "checkpoints", "figures", "tables"):
            remove_drafts(folder / place)
        record.status, record.error = "unfinished", ""
        record.write(folder)
        write_text(folder / "config.yaml", settings)
        try:
            yield record
        except Exception as error:
            record.status, record.error = "failed", str(error) or repr(error)
            with suppress(OSError):  # on a full disk, the first error is the one to show
                record.write(folder)
            raise
        record.status = "finished"
        record.write(folder)


def _continued(folder: Path, settings: str, resume: bool) -> RunRecord | None:
    """The record of the run to go on with, or None if the folder is free."""
    present = [name for name in OUTPUTS if (folder / name).exists()]
    if not (folder / "run.json").exists():
        if present:
            raise InputError(
                f"{folder} already has a {present[0]}, which this run would replace. "
                "Choose another hydra.run.dir."
            )
        return None
    earlier = RunRecord.read(folder)
    if earlier.status == "finished":
        raise InputError(
            f"{folder} holds an earlier run. Choose another hydra.run.dir, or remove that folder."
        )
    stored = folder / "config.yaml"
    if resume or (stored.exists() and stored.read_text(encoding="utf-8") == settings):
        return earlier
    if set(present) - {"config.yaml"}:
        raise InputError(
            f"{folder} holds an earlier run with other settings, which did not finish. Go on "
            "with resume=, or choose another hydra.run.dir."
        )
    return None


def find_runs(given: str) -> list[Path]:
    """The run folders in a sweep's folder, or in those that a glob matches."""
    pattern = str(Path(given).expanduser())
    # Path.glob takes no absolute patterns.
    tops = [pattern] if Path(pattern).is_dir() else glob.glob(pattern)  # noqa: PTH207
    folders = [file.parent for top in tops for file in Path(top).rglob("run.json")]
    runs = [folder for folder in folders if RunRecord.read(folder).command != "compare"]
    if not runs:
        raise InputError(f"There is no run in {given}. Give a sweep's folder, or a glob of runs.")
    return sorted(runs, key=lambda folder: (folder.parent, len(folder.name), folder.name))
