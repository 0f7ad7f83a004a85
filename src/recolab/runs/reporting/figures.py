"""Figures that need no pyplot, and that a notebook shows all the same."""

import io

from matplotlib.figure import Figure


class _ShownFigure(Figure):
    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def new_figure(width: float, height: float) -> Figure:
    """Make an empty figure of this size in inches, with constrained layout."""
    return _ShownFigure(figsize=(width, height), layout="constrained")
