"""The base class of networks that can be saved, and rebuilt from a checkpoint alone."""

import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import is_dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import torch

from recolab.configs import options, read_config
from recolab.runs.record import ModelCard

Module = TypeVar("Module", bound=torch.nn.Module)


class Model(torch.nn.Module):
    """A network that remembers its constructor's arguments, so that a checkpoint can rebuild it.

    Attributes:
        arguments: Those of the constructor by name, defaults included.
    """

    arguments: dict[str, Any]

    def __new__(cls, *ordered: Any, **named: Any) -> Self:
        """Record the constructor's arguments here, so that no subclass has to pass them on."""
        model = super().__new__(cls)
        vars(model)["arguments"] = _with_defaults(cls, ordered, named)
        return model

    def config_names(self, model: str) -> tuple[str, str, str]:
        """Return the field, experiment and data config that go with the model config `model`.

        A subclass supplies them for the `card` of a network that was built in Python, so that the
        commands can open its checkpoint.
        """
        raise NotImplementedError

    @property
    def card(self) -> ModelCard:
        """The config names and the present `arguments`, which a checkpoint stores."""
        if (card := vars(self).get("card")) is None:
            name = _config_of(type(self))
            card = ModelCard(*self.config_names(name), name, {})
        return replace(card, arguments=_plain(self.arguments))

    @card.setter
    def card(self, card: ModelCard) -> None:
        vars(self)["card"] = card

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return next(self.parameters(), torch.empty(0)).device

    @contextmanager
    def inferring(self) -> Iterator[Self]:
        """Yield a copy of the network in evaluation mode, which shares the network's weights.

        Call the copy, as in `with network.inferring() as view: view(x)`. The block runs in
        PyTorch's inference mode. The network itself stays in its mode, so other threads may use it,
        or train it, meanwhile.
        """
        with torch.inference_mode():
            yield evaluation_view(self)

    def rebuilt(self, **changed: Any) -> Self:
        """Make an untrained network of the same class, on the same device.

        It has this network's constructor arguments, except for those in `changed`.
        """
        card = self.card
        return replace(card, arguments=card.arguments | changed).build(type(self)).to(self.device)


def evaluation_view(module: Module) -> Module:
    """Return a copy of `module` in evaluation mode, which shares its weights and buffers.

    `module` itself stays in its mode.
    """
    view = object.__new__(type(module))
    # Not `copy.copy`, which a layer with a parametrization refuses.
    children = {
        name: None if child is None else evaluation_view(child)
        for name, child in module._modules.items()
    }
    state = torch.nn.Module.__getstate__(module) | {"training": False, "_modules": children}
    torch.nn.Module.__setstate__(view, state)
    return view


def _with_defaults(cls: type, ordered: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    """Defaults are kept too, since a later release may have others."""
    _, *parameters = inspect.signature(cls.__init__).parameters.values()  # type: ignore[misc]
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    return defaults | dict(zip((p.name for p in parameters), ordered, strict=False)) | named


def _config_of(cls: type) -> str:
    """The first of recolab's model configs that names the class, or else its name in snake case."""
    path = f"{cls.__module__}.{cls.__qualname__}"
    ours = (name for name in options("model") if read_config("model", name)["_target_"] == path)
    return next(ours, re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower())


def _plain(value: Any) -> Any:
    """As tensors and plain data, which load without running code."""
    if is_dataclass(value) and not isinstance(value, type):
        return _plain(vars(value))
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    return list(map(_plain, value)) if isinstance(value, list | tuple | range) else value
