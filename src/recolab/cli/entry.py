"""From the command line to a Hydra job. Nothing heavy is imported here, so help is quick."""

import argparse
import atexit
import gc
import os
import signal
import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from recolab.cli.error_messages import message_for
from recolab.cli.help import command_help, overview
from recolab.cli.job import run_job
from recolab.cli.overrides import check_spelling, each_file, with_stored_choices
from recolab.cli.usage import COMMANDS
from recolab.configs import CONFIG_FOLDER

HELP = {"-h", "--help"}


def main(command: str | None = None) -> None:
    """Run a command with the arguments in `sys.argv`.

    With no `command`, the first argument names it. An error that the user can mend exits with a
    one-paragraph message, and any other with a traceback.
    """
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
        message = message_for(error)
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
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that its own errors reach `main` as exceptions
    failures: list[Exception] = []

    def run_one(config: DictConfig) -> float | None:
        """Hydra would announce a job's error under a line that repeats the whole command."""
        try:
            return run_job(config)
        except Exception as error:
            if HydraConfig.get().mode == RunMode.MULTIRUN:  # a sweeper must know of it
                raise
            failures.append(error)
            return None

    hydra.main(str(CONFIG_FOLDER), "config", version_base="1.3")(run_one)()
    if failures:
        raise failures[0]


def _is_override(argument: str) -> bool:
    return argument.startswith("~") or ("=" in argument and not argument.startswith("-"))


def _make_importable(folder: Path) -> None:
    """A user's classes lie beside their configs. A sweep's other processes must find them too."""
    sys.path.append(str(folder))
    paths = filter(None, [os.environ.get("PYTHONPATH"), str(folder)])
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
