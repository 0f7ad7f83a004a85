"""Data as Lightning wants them. Only training needs Lightning, which takes seconds to import."""

from functools import cache
from typing import Any, TypeVar, cast

from pytorch_lightning import LightningDataModule

Data = TypeVar("Data", bound=type)


def data_module(plain: Data) -> Data:
    """The class, also as a `LightningDataModule`. Its constructor must call that of `super()`."""
    return plain if issubclass(plain, LightningDataModule) else _joined(cast(type, plain))


@cache
def _joined(plain: type) -> Any:
    def reduce(self: object) -> tuple[Any, ...]:  # no module holds this class under its name
        return _blank, (plain,), self.__getstate__()

    members = {"__doc__": plain.__doc__, "__module__": plain.__module__, "__reduce__": reduce}
    return type(plain.__name__, (plain, LightningDataModule), members)


def _blank(plain: type) -> object:
    return object.__new__(_joined(plain))
