"""A detector's settings in `conf/data/`, for a source that Python builds without a command."""

from collections.abc import Mapping
from typing import Any, Final, Literal

from recolab.configs import build, read_config
from recolab.tpc.data.detector import Detector, known_detectors

Default = Literal["default"]
# Stands for the value in the detector's file. None cannot, since it switches some settings off.
DEFAULT: Final = "default"


def detector_setting(detector: Detector, name: str, given: Any = DEFAULT) -> Any:
    """Return one setting of a source, with the detector's file filling in what is not given.

    Args:
        detector: Its file is `conf/data/<name>.yaml`, or `tpc_base.yaml` if it has none.
        name: A key of that file.
        given: `DEFAULT` takes the file's value. Where that value describes an object, such as the
            simulator, a dict changes only the parts that it names. Anything else is returned as is.
    """
    if not isinstance(given, Mapping | str):
        return given
    file = detector.name if detector.name in known_detectors() else "tpc_base"
    default = read_config("data", file)[name]
    describes_object = isinstance(default, dict) and "_target_" in default
    if given == DEFAULT:
        return build(default) if describes_object else default
    if describes_object and isinstance(given, Mapping):
        return build(_merged(default, given))
    return given


def _merged(old: Any, new: Any) -> Any:
    """Return `new`, with what its dicts leave out taken from `old` at every depth."""
    if not (isinstance(old, Mapping) and isinstance(new, Mapping)):
        return new
    changed = {key: _merged(old.get(key), value) for key, value in new.items()}
    return {**old, **changed}
