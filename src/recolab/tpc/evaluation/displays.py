"""Pictures of events, in panels at one scale."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from recolab.errors import InputError
from recolab.runs.reporting.figures import new_figure
from recolab.runs.results import literal
from recolab.tpc.data.events import Events, Labelled

MOST_SHOWN = 120
SHOWN_EXAMPLES = 6


class Window(NamedTuple):
    """The part of space that the panels of an event display show, about each event's middle.

    Attributes:
        across: Half of a panel's width in x and in y, in mm.
        along_z: Half of a panel's width in z, in mm.
    """

    across: float
    along_z: float

    @classmethod
    def of(cls, events: Events) -> "Window":
        """Choose one window that holds the bulk of most events' hits, and ignores stray hits."""
        clouds = [cloud for cloud in events[:500] if len(cloud) >= 5] or [np.zeros((1, 4))]
        bulks = np.array([np.quantile(abs(_from_middle(cloud)), 0.75, axis=0) for cloud in clouds])
        across, along_z = 1.7 * np.quantile([bulks[:, :2].max(axis=1), bulks[:, 2]], 0.9, axis=1)
        detector = events.detector
        narrowest, widest = (5 * detector.cell, detector.radius) if detector else (10, None)
        across = np.clip(across, narrowest, widest)
        # A few events of noise alone must not stretch z either.
        typical_z = np.median(bulks[:, 2])
        return cls(float(across), float(max(min(along_z, 6 * typical_z), across)))

    def places(self, cloud: np.ndarray) -> np.ndarray:
        """Return an event's (hits, 3) positions about its middle, with the window's edges at ±1.

        Args:
            cloud: The event's hits, (hits, 4): x, y and z in mm, and charge.
        """
        return _from_middle(cloud) / (self.across, self.across, self.along_z)


def _from_middle(cloud: np.ndarray) -> np.ndarray:
    """Return each hit's position relative to the midpoint of the event's quartiles."""
    positions = cloud[:, :3].astype(float)
    if not len(cloud):
        return positions
    return positions - np.quantile(positions, [0.25, 0.75], axis=0).mean(axis=0)


def show(
    events: Events,
    titles: Sequence[object] | None = None,
    columns: int = 6,
    window: Window | None = None,
) -> Figure:
    """Draw each event as y against x and, below that, as y against z, coloured by charge.

    Each event is centred in its panels, so the picture does not show where it lay in the detector.
    Hits outside the window are counted in a corner, and not drawn.

    Args:
        events: From 1 to 120 events.
        titles: One for each event. With None, the titles are the events' numbers.
        columns: The number of events side by side.
        window: The scale of all panels. With None, it suits these events.

    Raises:
        InputError: There are no events, or too many.
    """
    if not 0 < len(events) <= MOST_SHOWN:
        raise InputError(
            f"show draws 1 to {MOST_SHOWN} events, not {len(events):,}. Try events[:12]."
        )
    window, columns = window or Window.of(events), min(columns, len(events))
    lines = math.ceil(len(events) / columns)
    pitch = np.array([2.2, -4.7])  # from one event to the next, in half widths of a panel
    frame = 1.03 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    figure = new_figure(1.55 * columns + 1.4, 3.3 * lines + 0.3)
    axes, dots = figure.subplots(), []
    titles = [f"event {number}" for number in events.numbers] if titles is None else titles
    for index, (cloud, title) in enumerate(zip(events, titles, strict=True)):
        line, column = divmod(index, columns)
        middle = pitch * (column, line)
        cloud = cloud[cloud[:, 3].argsort()]
        places = window.places(cloud)
        is_inside = (abs(places) <= 1).all(axis=1)
        if outside := np.count_nonzero(~is_inside):
            axes.text(
                middle[0] - 0.97, middle[1] - 3.05, f"{outside} outside", color="0.4", fontsize=7
            )
        cloud, places = cloud[is_inside], places[is_inside]
        for axis, centre in ((0, middle), (2, middle - (0, 2.1))):
            dots.append(np.column_stack([centre + places[:, [axis, 1]], cloud[:, 3].clip(1)]))
            axes.fill(*(centre + frame).T, fc="none", ec="0.7", lw=0.6)
        axes.text(middle[0], middle[1] + 1.1, literal(title), ha="center", va="bottom", fontsize=8)
    x, y, charge = np.vstack(dots).T
    cell = events.detector.cell if events.detector else window.across / 12
    size = np.clip((45 * min(cell, 5) / window.across) ** 2, 1.5, 40)
    norm = LogNorm(charge.min(initial=1e9) if len(charge) else 1, charge.max(initial=1) + 1)
    drawn = axes.scatter(x, y, size, charge, marker="s", norm=norm, linewidths=0)
    axes.set(
        xlim=(-1.1, pitch[0] * columns - 1.1), ylim=(pitch[1] * lines + 1.5, 1.4), aspect="equal"
    )
    axes.set_axis_off()
    figure.supxlabel(
        f"Above: y against x, {2 * window.across:.0f} mm wide.\nBelow: y against z, "
        f"{2 * window.along_z:.0f} mm wide.",
        fontsize=8,
    )
    bar = figure.colorbar(drawn, label="charge", aspect=25, pad=0.01, shrink=0.8 / lines**0.5)
    bar.set_ticks(MaxNLocator(4).tick_values(norm.vmin or 1, norm.vmax or 2)[1:-1])
    bar.ax.yaxis.set_major_formatter("{x:g}")
    bar.ax.set_yticks([], minor=True)
    return figure


def show_classes(labelled: Labelled) -> Figure:
    """Draw the first events of each class as `show` does: about 6 in all, and at most 12."""
    each = max(SHOWN_EXAMPLES // len(labelled.classes), 1)
    firsts = [np.flatnonzero(labelled.labels == name)[:each] for name in labelled.classes]
    shown = labelled[np.concatenate(firsts)[: 2 * SHOWN_EXAMPLES]]
    titles = [f"{n}: {label}" for n, label in zip(shown.events.numbers, shown.labels, strict=True)]
    return show(shown.events, titles, window=Window.of(labelled.events))
