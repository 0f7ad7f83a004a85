"""From the command line to a Hydra job. Nothing heavy is imported here, so help is quick."""

import argparse
import atexit
import gc
import os
import signal
import sys
from pathlib import Path

from omegaconf import OmegaConf

from recolab.cli.error_messages import message_for
from recolab.cli.help import command_help, overview
from recolab.cli.launching import launch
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

    _collect_garbage_seldom()
    OmegaConf.register_new_resolver("each_file", each_file, replace=True)
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _run(command, arguments)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        message = message_for(error)
        if message is None:
            raise
        sys.exit(f"error: {message}")
    finally:
        signal.signal(signal.SIGTERM, handler)


def _run(command: str, arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(f"recolab {command}", add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd", type=lambda path: Path(path).expanduser().resolve())
    own, arguments = parser.parse_known_args(arguments)
    overrides = [text for text in arguments if _is_override(text)]
    flags = [text for text in arguments if not _is_override(text)]
    folders = [CONFIG_FOLDER]
    if own.config_dir is not None:
        folders.append(own.config_dir)
        _make_importable(own.config_dir)

    overrides = with_stored_choices([f"command={command}", *overrides])
    if HELP & set(flags):
        check_spelling(overrides, folders)
        print(command_help(command, overrides, folders))
    else:
        launch(command, overrides, flags, folders)


def _collect_garbage_seldom() -> None:
    """Imports make a million objects that stay, so the first search for garbage waits for them."""
    gc.set_threshold(2_000_000)
    if _after_a_search not in gc.callbacks:
        gc.callbacks.append(_after_a_search)
        atexit.register(gc.freeze)


def _after_a_search(phase: str, _: object) -> None:
    if phase == "stop":
        gc.set_threshold(200_000)


def _is_override(argument: str) -> bool:
    return argument.startswith("~") or ("=" in argument and not argument.startswith("-"))


def _make_importable(folder: Path) -> None:
    """A user's classes lie beside their configs. A sweep's other processes must find them too."""
    sys.path.append(str(folder))
    paths = filter(None, [os.environ.get("PYTHONPATH"), str(folder)])
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
