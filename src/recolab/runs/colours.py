"""The colours of classes and tracks, which a report's figures and its viewer share."""

from collections.abc import Iterable

# Matplotlib's usual colours without their grey, which stands for events of no class and for noise.
COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd"),
    *("#8c564b", "#e377c2", "#bcbd22", "#17becf"),
)
GREY = "#a8afb8"


def colour(index: int) -> str:
    """Return the colour of the class, track or curve with this index, or grey for -1."""
    return GREY if index < 0 else COLOURS[index % len(COLOURS)]


def class_colours(*kinds: Iterable[str]) -> dict[str, str]:
    """Give each class a colour by its place in the alphabet. "" and "unknown" get grey.

    The names of each further argument take the colours that follow, so they change no others.
    """
    greys = dict.fromkeys(("", "unknown"), GREY)
    names = dict.fromkeys(name for kind in kinds for name in sorted(set(kind) - set(greys)))
    return {name: colour(index) for index, name in enumerate(names)} | greys
