"""From an exception to a few lines that name the cause and the remedy."""

import errno
from collections.abc import Iterator

from hydra.errors import HydraException, InstantiationException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from recolab.errors import InputError

QUOTING = (
    "Hydra needs quotes round a value with ~, brackets, =, commas or accents, and the shell must "
    "pass them on: \"data.path='~/runs (new)/*.h5'\""
)
_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)


def advice(error: BaseException) -> str | None:
    """What to tell the user, or None if the fault is the program's and needs its traceback."""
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
        misnamed = "unexpected keyword argument" in str(error) or "locating target" in str(error)
        return str(error) if misnamed else None
    if isinstance(error, HydraException | OmegaConfBaseException):
        return str(error).split("\nConfig search path:")[0].strip()
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
