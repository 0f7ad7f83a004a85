"""From the command line to a Hydra job. Nothing heavy is imported here, so help is quick."""

import os
import sys
from pathlib import Path

import hydra
from hydra.errors import HydraException, InstantiationException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from recolab.cli.overrides import with_checkpoint_choices
from recolab.errors import InputError

COMMANDS = {
    "train": "fit a model, evaluate its best checkpoint and export it",
    "evaluate": "write metrics, figures and a report",
    "predict": "apply a model or an algorithm to data.path",
    "export": "write a checkpoint as model.onnx, and verify it",
    "simulate": "write sample data in the field's own format",
}

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the configs inside the package; a checkout has them beside src.
CONFIG_FOLDER = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"

QUOTING_ADVICE = (
    "Hydra needs quotes round a value with ~, brackets, =, commas or accents, and the shell must "
    "pass them on: \"data.path='~/runs (new)/*.h5'\""
)


def main(command: str | None = None) -> None:
    """Run `command`, or the one that the first argument names, with the other arguments."""
    arguments = sys.argv[1:]
    if command is None:
        command, *arguments = arguments or ["--help"]
    if command in ("-h", "--help"):
        print(_usage())
        return
    if command not in COMMANDS:
        sys.exit(f"error: there is no command '{command}'.\n\n{_usage()}")

    overrides = [text for text in arguments if _is_override(text)]
    flags = [text for text in arguments if not _is_override(text)]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then passes errors on instead of printing them
    try:
        overrides = with_checkpoint_choices([f"command={command}", *overrides])
        sys.argv = [f"recolab {command}", *overrides, *flags]
        hydra.main(str(CONFIG_FOLDER), "config", version_base="1.3")(_job)()
    except Exception as error:
        message = _advice(error)
        if message is None:
            raise
        sys.exit(f"error: {message}")


def _job(config: DictConfig) -> float | None:
    from recolab.cli.commands import run

    return run(config)


def _is_override(argument: str) -> bool:
    return argument.startswith("~") or ("=" in argument and not argument.startswith("-"))


def _advice(error: BaseException) -> str | None:
    """What to tell the user, or None if the fault is the program's and needs its traceback."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, InputError):
            return str(cause)
        cause = cause.__cause__
    if isinstance(error, OverrideParseException):
        return f"{error.override} cannot be parsed. {QUOTING_ADVICE}"
    if isinstance(error, InstantiationException):
        return None
    if isinstance(error, HydraException | OmegaConfBaseException):
        return str(error).split("\nConfig search path:")[0].strip()
    return None


def _usage() -> str:
    commands = "\n".join(f"  {name:<10}{purpose}" for name, purpose in COMMANDS.items())
    experiments = sorted(file.stem for file in (CONFIG_FOLDER / "experiment").glob("*.yaml"))
    return (
        "usage: recolab COMMAND [experiment=E] [checkpoint=C] [data.path=P] [setting=value ...]\n\n"
        f"commands:\n{commands}\n\n"
        f"experiments: {', '.join(experiments)}\n\n"
        "`recolab COMMAND --help` lists every setting."
    )
