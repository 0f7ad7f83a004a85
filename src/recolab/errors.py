"""The one exception that the commands show without a traceback."""

import re


class InputError(ValueError):
    """A file or setting that the user can mend. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


def printable(text: str) -> str:
    """Make text one paragraph and spell out any control characters from a damaged file."""
    joined = re.sub(r"\s*\n\s*", " ", text.strip())
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], joined)
