"""A clear message for a part whose optional dependencies are not installed."""

from importlib.util import find_spec

from recolab.errors import InputError


def require_extra(extra: str, *modules: str) -> None:
    """Check that the `modules` of one of recolab's optional extras are installed.

    Raises:
        InputError: If any is missing. The message gives the command that installs `extra`.
    """
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise InputError(
            f"This needs {', '.join(missing)}, from the `{extra}` extra. "
            f'In the recolab checkout, run: pip install ".[{extra}]"'
        )
