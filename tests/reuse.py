"""Work that hundreds of commands would repeat, done once."""

import copy
import re
import sys
from functools import cache, partial
from pathlib import Path

from hydra import compose, initialize_config_dir
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import configure_log
from hydra.types import RunMode
from omegaconf import open_dict, read_write

from recolab.cli import overrides
from recolab.runs.results import Plot

OWN_DRAWING = Plot.png
_compose_config = overrides.compose_config
_drawings = {}


@cache
def _shipped_defaults(groups, folder):
    return _compose_config(list(groups), [folder])


def defaults_for_spelling(groups, folders):
    """In place of `compose_config` in the check of spelling, which only reads the result.

    The config that a command runs with is still composed anew, as is any with a user's folder.
    """
    if len(folders) > 1:
        return _compose_config(groups, folders)
    return _shipped_defaults(tuple(groups), *folders)


class SingleRun:
    """In place of the module `hydra` in recolab's entry, for a command with no sweep or flag.

    `hydra.main` composes the config twice, the first time only to learn whether it is a sweep.
    Sweeps, the manual's commands and the fixture `shell` go through `hydra.main` itself.
    """

    @staticmethod
    def serves(arguments):
        return not any(text.startswith(("-", "+sweep", "hydra.mode")) for text in arguments)

    @staticmethod
    def main(folder, name, version_base):
        def run(task):
            with initialize_config_dir(folder, version_base=version_base):
                config = compose(name, sys.argv[1:], return_hydra_config=True)
            current = HydraConfig.instance()
            config.hydra.mode = RunMode.RUN
            try:
                current.set_config(config)
                output = Path(config.hydra.run.dir).absolute()
                with read_write(config.hydra):
                    config.hydra.runtime.output_dir = str(output)
                current.set_config(config)
                output.mkdir(parents=True, exist_ok=True)
                configure_log(config.hydra.job_logging, config.hydra.verbose)
                settings = copy.deepcopy(config)
                with open_dict(settings):
                    del settings["hydra"]
                task(settings)
            finally:
                current.cfg = None

        return lambda task: partial(run, task)


def first_drawing(plot):
    """In place of `Plot.png`. Every figure is built, but only the first of a kind becomes pixels.

    A test of how an unusual input is drawn asks for the fixture `every_figure_drawn`.
    """
    kind = plot.name, re.sub(r"[\d.,]+", "", plot.caption)
    if kind not in _drawings:
        _drawings[kind] = OWN_DRAWING.func(plot)
    return _drawings[kind]
