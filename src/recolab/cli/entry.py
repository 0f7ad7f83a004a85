"""From the command line to a Hydra job. Nothing heavy is imported here, so help is quick."""

import argparse
import atexit
import gc
import io
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr
from pathlib import Path
from typing import Any

import hydra
from hydra._internal.hydra import Hydra
from hydra.core.utils import JobReturn
from omegaconf import OmegaConf

from recolab.cli.advice import advice
from recolab.cli.help import command_help, overview
from recolab.cli.job import job
from recolab.cli.overrides import check_spelling, each_file, with_stored_choices
from recolab.cli.usage import COMMANDS
from recolab.configs import CONFIG_FOLDER

HELP = {"-h", "--help"}


def main(command: str | None = None) -> None:
    """Run `command`, or the one that the first argument names, with the other arguments."""
    arguments = sys.argv[1:]
    if command is None:
        command, *arguments = arguments or ["--help"]
    if command in HELP:
        print(overview())
        return
    if command not in COMMANDS:
        sys.exit(f"error: there is no command '{command}'. Choose from {', '.join(COMMANDS)}.")

    # Imports make millions of objects that stay, and Python would search them for garbage often.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    OmegaConf.register_new_resolver("each_file", each_file, replace=True)
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _run_hydra(command, arguments)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        message = advice(error)
        if message is None:
            raise
        sys.exit(f"error: {message}")
    finally:
        signal.signal(signal.SIGTERM, handler)


def _run_hydra(command: str, arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(f"recolab {command}", add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd", type=lambda path: Path(path).expanduser().resolve())
    own, arguments = parser.parse_known_args(arguments)
    overrides = [text for text in arguments if _is_override(text)]
    flags = [text for text in arguments if not _is_override(text)]
    folders = [CONFIG_FOLDER]
    if own.config_dir is not None:
        folders.append(own.config_dir)
        flags += ["--config-dir", str(own.config_dir)]
        _make_importable(own.config_dir)

    overrides = with_stored_choices([f"command={command}", *overrides])
    check_spelling(overrides, folders)
    if HELP & set(flags):
        print(command_help(command, overrides, folders))
        return
    sys.argv = [f"recolab {command}", *overrides, *flags]
    # Hydra composes the whole config once more, only to ask whether it sets hydra.mode.
    may_sweep = flags or any(re.match(r"\W*(sweep|hydra(?!\.run\.dir=))", o) for o in overrides)
    mode = nullcontext() if may_sweep else _replaced(Hydra, "get_mode", lambda *_, **__: None)
    with mode, _errors_passed_on():
        hydra.main(str(CONFIG_FOLDER), "config", version_base="1.3")(job)()


@contextmanager
def _errors_passed_on() -> Iterator[None]:
    """Hydra would print a job's error itself, under a line that repeats the command."""
    os.environ["HYDRA_FULL_ERROR"] = "1"
    announcing = vars(JobReturn)["return_value"]

    def quietly(result: JobReturn) -> Any:
        with redirect_stderr(io.StringIO()):
            return announcing.fget(result)

    with _replaced(JobReturn, "return_value", announcing.getter(quietly)):
        yield


@contextmanager
def _replaced(owner: type, name: str, value: object) -> Iterator[None]:
    original = vars(owner)[name]
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _is_override(argument: str) -> bool:
    return argument.startswith("~") or ("=" in argument and not argument.startswith("-"))


def _make_importable(folder: Path) -> None:
    """A user's classes lie beside their configs. A sweep's other processes must find them too."""
    sys.path.append(str(folder))
    paths = filter(None, [os.environ.get("PYTHONPATH"), str(folder)])
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
