"""The default settings of each detector, read from `conf/data/` when Python builds a source."""

from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from typing import Any, Final, Literal

from recolab.configs import build, read_config
from recolab.tpc.data.detector import Detector, known_detectors

Default = Literal["default"]
# Stands for the value in the detector's file. None cannot, since it switches some settings off.
DEFAULT: Final = "default"


def detector_setting(detector: Detector, name: str, given: Any = DEFAULT) -> Any:
    """Return one setting of a source, with the detector's file filling in what is not given.

    Args:
        detector: Selects the file `conf/data/<detector.name>.yaml`, or `tpc_base.yaml` if there is
            no such file.
        name: A top-level key of that file, such as "simulation".
        given: The caller's value, or `DEFAULT` for the file's.

    Returns:
        The file's value for `DEFAULT`, and otherwise `given` unchanged. Where the file describes an
        object with `_target_`, such as the simulator, that object is built; a dict as `given` then
        overrides only the keys that it names, at any depth. Its values may be objects themselves.
    """
    if not isinstance(given, Mapping | str):
        return given
    file = detector.name if detector.name in known_detectors() else "tpc_base"
    default = read_config("data", file)[name]
    describes_object = isinstance(default, dict) and "_target_" in default
    if given == DEFAULT:
        return build(default) if describes_object else default
    if describes_object and isinstance(given, Mapping):
        ready = {key: value for key, value in given.items() if is_dataclass(value)}
        described = {key: value for key, value in given.items() if key not in ready}
        return replace(build(_merged(default, described)), **ready)
    return given


def _merged(old: Any, new: Any) -> Any:
    """Return `new`, with what its dicts leave out taken from `old` at every depth."""
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return new
    if new.get("_target_", old.get("_target_")) != old.get("_target_"):  # another kind of object
        return new
    changed = {key: _merged(old.get(key), value) for key, value in new.items()}
    return {**old, **changed}
