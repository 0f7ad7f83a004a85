"""Machine learning for particle reconstruction. The fields are `tpc`, `tracking` and `jets`."""

import os
import random
from importlib import import_module
from typing import TYPE_CHECKING

from recolab.errors import InputError
from recolab.forks import prepare_for_forks
from recolab.lazy import lazy_names

if TYPE_CHECKING:
    from recolab import jets, tpc, tracking
    from recolab.runs.checkpoints import save
    from recolab.runs.loading import load

# Both libraries read these on import, and both report to their makers unless told not to.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("WANDB_ERROR_REPORTING", "false")

prepare_for_forks()

# Rich draws a random number on import, which would otherwise be in the middle of a seeded script.
_state = random.getstate()
import_module("rich.style")
random.setstate(_state)

__all__ = ["InputError", "jets", "load", "save", "tpc", "tracking"]
__getattr__, __dir__ = lazy_names(__name__)
