"""The exception for a mistake in the input, which the commands show without a traceback."""

import re


class InputError(ValueError):
    """A file or setting that the user can mend. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


def printable(text: str) -> str:
    """Join a text's lines into one, and write its control characters as escape sequences."""
    joined = re.sub(r"\s*\n\s*", " ", text.strip())
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], joined)
