"""The one exception that the commands show without a traceback."""


class InputError(ValueError):
    """A file or setting that the user can mend. The message names the cause and the remedy."""
