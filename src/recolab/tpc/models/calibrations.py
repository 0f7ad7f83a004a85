"""Choosing a run's calibration for a network, and converting hits to the training's units."""

from collections.abc import Sequence

from recolab.sparse import algebra
from recolab.sparse.algebra import Matrix, Vector
from recolab.tpc.data.calibration import Charges, Stretch
from recolab.tpc.data.detector import Detector

CHARGE = 3  # the column of the hits


def candidate_calibrations(
    stretch: Stretch, units: Charges | None, classes: Sequence[str], detector: Detector
) -> tuple[Charges | None, ...]:
    """List the conversions of hits that a network should try for one stretch of a run.

    A classifier gets several where the run's gain is uncertain. It answers at the first, and the
    others can only turn an answer into "unknown". An encoder gets one, which ignores estimated
    calibrations so that an embedding does not depend on the other events of the run.

    Args:
        stretch: What is given or estimated of the calibration.
        units: The network's `charges`.
        classes: The network's classes; none for an encoder.
        detector: The network's detector.

    Returns:
        The network's `units` with each possible calibration of the run as the assumed one. With
        `units` None, the result is `(None,)`, which leaves the hits as they were read.
    """
    if units is None:
        return (None,)
    if not classes:
        return (units.with_calibration(stretch.given),)
    classes_are_bands = {name.lower() for name in classes} <= {band.name for band in detector.bands}
    return tuple(units.candidates(stretch, detector.typical_charge, classes_are_bands))


def converted_hits(points: Matrix, calibration: Charges | None) -> Matrix:
    """Convert z and charge from a run's units to a network's, and cap charges at the training's.

    Args:
        points: (hits, 4): x, y, z and charge as read; an array, a tensor or a value in a graph.
        calibration: One of `candidate_calibrations`. With None, or if the run has the training's
            calibration, `points` is returned as it is, with no cap.
    """
    transform = calibration.transform() if calibration else None
    if transform is None:
        return points
    factors, offsets, ceilings = (algebra.constant(row, like=points) for row in transform)
    return algebra.minimum(points * factors + offsets, ceilings)


def converted_charges(charges: Vector, calibration: Charges | None) -> Vector:
    """Convert charges as `converted_hits` does, but without the cap, so that an excess shows."""
    transform = calibration.transform() if calibration else None
    if transform is None:
        return charges
    factor, offset, _ = transform[:, CHARGE]
    return charges * factor + offset
