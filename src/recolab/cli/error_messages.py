"""From an exception to one paragraph that names the cause and the remedy."""

import errno
import re
from collections.abc import Iterator

from hydra.errors import HydraException, InstantiationException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from recolab.errors import InputError, printable

QUOTING = (
    "Hydra needs quotes round a value with ~, brackets, =, commas or accents, and the shell must "
    "pass them on: \"data.path='~/runs (new)/*.h5'\""
)
_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)


def message_for(error: BaseException) -> str | None:
    """Return the message for an error that the user can mend, or None if it looks like a bug."""
    for cause in _chain(error):
        if isinstance(cause, InputError):
            return str(cause)
        if isinstance(cause, OSError) and cause.errno in _CANNOT_WRITE:
            return (
                f"{cause}. Nothing half-written was kept. Make room or choose another folder "
                "(hydra.run.dir=, RECOLAB_CACHE); a training goes on with resume=."
            )
    if isinstance(error, OverrideParseException):
        return f"{error.override} cannot be parsed. {QUOTING}"
    if isinstance(error, InstantiationException):
        where = re.search(r"full_key: (\S+)", str(error))
        origin = list(_chain(error))[1:2] or [error]
        if not re.search("keyword argument|required .*argument|locating target", str(error)):
            return None
        part = f"The settings of {where[1]}" if where else "The settings"
        return printable(f"{part} do not fit: {origin[0]}")
    if isinstance(error, HydraException | OmegaConfBaseException):
        text = re.split(r"\nConfig search path:|\n +(?:reference|object)_type=", str(error))[0]
        return printable(re.sub(r"(?<!:)\n\t", ", ", re.sub(r"\n +full_key: (.*)", r" (\1)", text)))
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
