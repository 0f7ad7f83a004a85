"""The records in a checkpoint and in a run folder, and the rules for writing to such a folder.

Nothing heavy is imported: the record is written first, so that an early kill can be resumed too.
"""

import glob
import json
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from filelock import Timeout

from recolab.atomic import draft_in, publish, publishable, remove_drafts, write_text
from recolab.errors import InputError
from recolab.locks import take_lock

FORMAT_VERSION = 2  # of run folders and of checkpoints
# By model, arguments that older files lack, with the values that rebuild those files' networks.
EARLIER_ARGUMENTS: dict[str, dict[str, Any]] = {
    "seeds": {"rounds": 0, "sieve": 0.0},
    "jets_affinity": {"outputs": 3, "quiet_flow": 0.0},
}
# By field, the arguments that files may hold under another name, and their names now.
RENAMED_ARGUMENTS = {"tpc": {"doubt": "abstention"}}
# Publishing guards every name. Most runs write these, so a clash can show before the long work.
USUAL_OUTPUTS = (
    "config.yaml",
    "metrics.json",
    "report.html",
    "model.onnx",
    "checkpoints",
    "figures",
    "tables",
)


@dataclass(frozen=True)
class ModelCard:
    """What a checkpoint stores to rebuild its model: names of configs, and plain arguments.

    Attributes:
        field: The field of physics, such as "tpc". Experiments of one field can open each other's
            checkpoints.
        experiment: The experiment that trained the model.
        data: The option of the group `data` that it was trained on.
        model: The option of the group `model`, whose file names the class.
        arguments: The constructor's arguments, as tensors and plain data.
    """

    field: str
    experiment: str
    data: str
    model: str
    arguments: dict[str, Any]

    def build(self, model_class: Callable[..., Any]) -> Any:
        """Return `model_class(**arguments)`, with new weights. A network also gets this card.

        The arguments may come from a file, so they never pass through Hydra, which could run code.

        Raises:
            InputError: The constructor does not take these arguments.
        """
        try:
            model = model_class(**self.arguments)
        except TypeError as error:
            raise InputError(f"The model's settings do not fit it: {error}") from error
        if hasattr(model, "state_dict"):
            model.card = self
        return model


@dataclass
class RunRecord:
    """The content of a run folder's `run.json`: how the run began, and how far it has come.

    Attributes:
        command: The command, such as `train`.
        choices: The config options that, with `config.yaml`, rebuild the run's config.
        overrides: The settings on the command line. They are a record, and are never applied again.
        directory: Where the run began, and so where its relative paths start.
        id: The run's id in W&B.
        status: "unfinished", "finished" or "failed".
        error: Why it failed.
        trained: Whether the last epoch is over.
        published: The files that the run has written, which it may replace when it goes on.
        format: The version of the run folder's format.
        release: The version of recolab that began the run, or "" if that did not record it.
    """

    command: str
    choices: dict[str, str | list[str]]
    overrides: list[str]
    directory: str = field(default_factory=lambda: str(Path.cwd()))
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    status: str = "unfinished"
    error: str = ""
    trained: bool = False
    published: list[str] = field(default_factory=list)
    format: int = FORMAT_VERSION
    release: str = ""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a run folder's record, of any released format, or raise an `InputError`."""
        file = folder / "run.json"
        try:
            content = json.loads(file.read_text(encoding="utf-8"))
            if content["format"] > FORMAT_VERSION:
                raise InputError(f"{folder} was written by a newer recolab. Upgrade recolab.")
            return cls(**(_from_format_1(content, folder) if content["format"] == 1 else content))
        except InputError:
            raise
        except (FileNotFoundError, NotADirectoryError) as error:
            raise InputError(
                f"{folder} is not a run folder: it has no run.json. A run that was killed before "
                "it wrote one had done no work, so start it again."
            ) from error
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{file} is damaged: {error!r}") from error

    def write(self, folder: Path) -> None:
        """Save the record as `run.json` in the run folder."""
        write_text(folder / "run.json", json.dumps(asdict(self), indent=2) + "\n", replace=True)

    @contextmanager
    def publishing(self, folder: Path) -> Iterator[Path]:
        """Yield a hidden folder to write results into, which move into `folder` on success.

        The files are added to `published`, and the record is saved. If the block raises, they are
        deleted.

        Raises:
            InputError: A file would replace one that this run did not write.
        """
        with draft_in(folder) as draft:
            yield draft
            names = publishable(draft, own=self.published)
            self.published = sorted({*self.published, *names})
            self.write(folder)  # first, so that a run that is killed among the moves can go on
            publish(draft, sorted(names, key="metrics.json".__eq__))


def _from_format_1(content: dict[str, Any], folder: Path) -> dict[str, Any]:
    """It listed no files, and of the groups `task` and `evaluator` it kept only what was typed."""
    own = [file for name in USUAL_OUTPUTS for file in (folder / name, *folder.glob(f"{name}/*"))]
    if (folder / "model.onnx").is_file():  # its export has run
        copies = ("duplicateClassifier", "seedDuplicateClassifier", "reranker", "cleaner")
        own += [folder / f"{name}.onnx" for name in copies]
    typed = dict(text.lstrip("+").partition("=")[::2] for text in content["overrides"])
    choices = {
        group: re.findall(r"[\w/-]+", option) if option.startswith("[") else option
        for group in ("task", "evaluator", "dashboard")
        if (option := typed.get(group))
    }
    return content | {
        "choices": content["choices"] | choices,
        "published": [str(file.relative_to(folder)) for file in own if file.is_file()],
        "format": FORMAT_VERSION,
    }


def check_config_name(name: object, file: Path) -> str:
    """Return a config's name that was read from `file`, after checking that it is only a name.

    Such a name goes to Hydra, which must never see a path or an interpolation from a file.

    Raises:
        InputError: It has more than letters, digits, `_` and `-`, in parts that `/` joins.
    """
    if not (isinstance(name, str) and re.fullmatch(r"[\w-]+(/[\w-]+)*", name)):
        raise InputError(f"{file} is damaged: '{name}' is not the name of a config.")
    return name


@contextmanager
def claim(folder: Path, record: RunRecord, settings: str, resume: bool) -> Iterator[RunRecord]:
    """Lock `folder` for one run, and write its `run.json` and `config.yaml`.

    The end of the `with` block records the run as finished or, after an exception, as failed. An
    interrupted run stays "unfinished".

    An unfinished run in the folder goes on if `resume` says so, or if its settings are the same, as
    when a cluster starts a job again.

    Args:
        folder: The run folder, which is made if need be.
        record: The record of a new run.
        settings: The run's config as YAML.
        resume: Whether to go on with the folder's run even if its settings differ.

    Yields:
        The earlier run's record if that run goes on, and otherwise `record`.

    Raises:
        InputError: Another run holds the lock, or the folder has a finished run or results that
            this run would replace.
    """
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = take_lock(folder / ".lock", wait=False)
    except Timeout as error:
        raise InputError(f"Another run is writing to {folder}. Wait for it, or stop it.") from error
    with lock:
        record = _continued(folder, settings, resume) or record
        for place in ("", "checkpoints"):
            remove_drafts(folder / place)
        record.status, record.error = "unfinished", ""
        record.write(folder)
        write_text(folder / "config.yaml", settings, replace=True)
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
    present = [name for name in USUAL_OUTPUTS if (folder / name).exists()]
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
    """List the run folders at any depth in a folder, or in the folders that a glob matches.

    Runs of `recolab compare` are left out. A sweep's numbered jobs come in numerical order.

    Raises:
        InputError: There is no run.
    """
    pattern = str(Path(given).expanduser())
    # Path.glob takes no absolute patterns.
    tops = [pattern] if Path(pattern).is_dir() else glob.glob(pattern)  # noqa: PTH207
    folders = [file.parent for top in tops for file in Path(top).rglob("run.json")]
    runs = [folder for folder in folders if RunRecord.read(folder).command != "compare"]
    if not runs:
        raise InputError(f"There is no run in {given}. Give a sweep's folder, or a glob of runs.")
    return sorted(runs, key=lambda folder: (folder.parent, len(folder.name), folder.name))
