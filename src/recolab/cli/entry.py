"""From the command line to a Hydra job. Nothing heavy is imported here, so help is quick."""

import argparse
import os
import signal
import sys
from pathlib import Path

import hydra
from omegaconf import OmegaConf

from recolab.cli.advice import advice
from recolab.cli.job import job
from recolab.cli.overrides import check_settings, each_file, with_stored_choices

COMMANDS = {
    "train": "fit a model, evaluate its best checkpoint and export it; or go on with resume=",
    "evaluate": "write metrics, figures and a report",
    "predict": "apply a model or an algorithm to data.path",
    "export": "write a checkpoint as model.onnx, and verify it",
    "simulate": "write sample data in the field's own format",
    "compare": "make one table and plots for the sweep in runs=",
    "dashboard": "define the W&B dashboard of an experiment's field",
}

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the configs inside the package; a checkout has them beside src.
CONFIG_FOLDER = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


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

    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then passes errors on instead of printing them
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
    check_settings(overrides, folders)
    sys.argv = [f"recolab {command}", *overrides, *flags]
    hydra.main(str(CONFIG_FOLDER), "config", version_base="1.3")(job)()


def _is_override(argument: str) -> bool:
    return argument.startswith("~") or ("=" in argument and not argument.startswith("-"))


def _make_importable(folder: Path) -> None:
    """A user's classes lie beside their configs. A sweep's other processes must find them too."""
    sys.path.append(str(folder))
    paths = filter(None, [os.environ.get("PYTHONPATH"), str(folder)])
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)


def _usage() -> str:
    def options(group: str) -> str:
        return ", ".join(sorted(file.stem for file in (CONFIG_FOLDER / group).glob("*.yaml")))

    commands = "\n".join(f"  {name:<11}{purpose}" for name, purpose in COMMANDS.items())
    return (
        "usage: recolab COMMAND [experiment=E] [checkpoint=C] [data.path=P] [setting=value ...]\n\n"
        f"commands:\n{commands}\n\n"
        f"experiments: {options('experiment')}\n"
        f"ready sweeps, for +sweep=: {options('sweep')}\n\n"
        "`recolab COMMAND --help` lists every setting."
    )
