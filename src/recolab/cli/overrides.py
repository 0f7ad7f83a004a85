"""Defaults that a checkpoint supplies before Hydra composes the config."""

from hydra.core.override_parser.overrides_parser import OverridesParser


def with_checkpoint_choices(overrides: list[str]) -> list[str]:
    """Add the experiment, data and model of a checkpoint of ours, unless the user chose others."""
    given = {
        item.key_or_group: item for item in OverridesParser.create().parse_overrides(overrides)
    }
    if "checkpoint" not in given or given["checkpoint"].value() is None:
        return overrides

    from recolab.runs.checkpoints import find_checkpoint, read_checkpoint

    item = given["checkpoint"]
    # A sweep over checkpoints takes its choices from the first.
    path = next(item.sweep_iterator()) if item.is_sweep_override() else item.value()
    checkpoint = read_checkpoint(find_checkpoint(str(path)))
    if checkpoint is None:
        return overrides
    card = checkpoint.card
    choices = {"model": card.model}
    if "experiment" not in given or given["experiment"].value() == card.experiment:
        choices |= {"experiment": card.experiment, "data": card.data}
    return [f"{key}={name}" for key, name in choices.items() if key not in given] + overrides
