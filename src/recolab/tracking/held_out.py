"""Which events a model may fairly be judged on."""

from pathlib import Path

from recolab.tracking.data import EventData
from recolab.tracking.files import fingerprint
from recolab.tracking.model import Selector


def held_out_events(model: Selector, data: EventData) -> tuple[list[Path], str]:
    """The events that `model` was not trained on, and a sentence or two that describe them."""
    prints = {file: fingerprint(file) for file in data.labelled_files()}
    training, validation = (set(model.seen_events[part]) for part in ("training", "validation"))
    chosen = [file for file in prints if prints[file] not in training]
    origin = "simulated by ACTS" if data.path is None else f"from {data.path}"
    if not chosen:
        warning = "The model was trained on every one, so these figures flatter it."
        return list(prints), f"Events: {len(prints)}, {origin}. {warning}"
    text = f"Events: {len(chosen)}, {origin}."
    if left_out := len(prints) - len(chosen):
        text += f" Left out: {left_out} that the model was trained on."
    if validating := sum(prints[file] in validation for file in chosen):
        text += (
            f" The epoch and the cut were chosen on {validating} of those measured, so evaluate on "
            "new events for figures to quote."
        )
    return chosen, text
