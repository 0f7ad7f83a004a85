"""Starting Pythia 8."""

from collections.abc import Sequence

import pythia8mc

from recolab.errors import InputError

LARGEST_SEED = 900_000_000


def start_pythia(settings: Sequence[str], seed: int) -> pythia8mc.Pythia:
    """Return an initialised Pythia generator that prints nothing.

    Args:
        settings: Pythia's own settings, such as `"Beams:eCM = 13000"`.
        seed: Fixes the events; 0 is a seed like any other.

    Raises:
        InputError: If Pythia does not know a setting, or cannot start with them.
    """
    pythia = pythia8mc.Pythia("", False)  # its own data folder, and no banner
    # Pythia takes seed 0 to mean the clock, so ours are shifted by one.
    seeding = ["Random:setSeed = on", f"Random:seed = {seed % LARGEST_SEED + 1}"]
    for setting in ["Print:quiet = on", *seeding, *settings]:
        if not pythia.readString(setting):
            raise InputError(f"Pythia does not understand the setting {setting!r}.")
    if not pythia.init():
        raise InputError(f"Pythia cannot start with these settings: {'; '.join(settings)}.")
    return pythia
