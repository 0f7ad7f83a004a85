"""Checks on settings, which arrive from YAML and command lines."""

import inspect
import math
from collections.abc import Callable, Collection
from numbers import Integral, Real

from recolab.errors import InputError


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise an `InputError` that names the setting, unless `value` is one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def check_number(name: str, value: object, least: float, most: float = math.inf) -> None:
    """Raise an `InputError` unless `value` is a finite number from `least` to `most`, inclusive.

    The message calls the setting `name`.
    """
    if not (isinstance(value, Real) and math.isfinite(value) and least <= float(value) <= most):
        limits = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be a number {limits}, not {value!r}.")


def check_count(name: str, value: object, least: int = 1) -> None:
    """Raise an `InputError` that names the setting, unless `value` is an integer >= `least`."""
    if not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}.")


def argument_names(make: Callable[..., object]) -> list[str]:
    """List the arguments of a function or class, with those that a class gives its parent."""
    parameters = inspect.signature(make).parameters.values()
    names = [each.name for each in parameters if each.kind != each.VAR_KEYWORD]
    if isinstance(make, type) and len(names) < len(parameters) and make.__base__ is not object:
        return list(dict.fromkeys(names + argument_names(make.__mro__[1])))
    return names
