"""A beam that leaves the z axis, as in a tilted detector: its line, and its track on the pads."""

import numpy as np

from recolab.tpc.data.detector import Detector
from recolab.tpc.track_finding.data.beam_line import Z_AXIS, BeamLine
from recolab.tpc.track_finding.data.track_hits import TrackHits
from recolab.tpc.track_finding.models.vertices import AT_VERTEX, UNSEEN, fit_vertices

SLOPES = (0.02, 0.2)  # of a tilted beam: cells across z for each cell along it
NEAR = 2.0  # cells, within which the beam's track passes the vertex, and the z axis


def find_beam_line(hits: TrackHits, detector: Detector) -> BeamLine:
    """Return the detector's beam line, or else estimate it from these events of one run."""
    if detector.beam_line is not None:
        return BeamLine.through(detector.beam_line)
    if detector.beam_width is None:
        return Z_AXIS
    hits = hits.of_events(hits.counts > 0)
    fits = fit_vertices(hits, detector.beam_width / detector.cell)
    # A single track's vertex leans to the z axis. But off the axis no hole hides a track's start.
    events = np.arange(len(hits.counts)).repeat(hits.counts)
    is_fork = np.bincount(events, fits.from_vertex < UNSEEN, len(hits.counts)) >= 2
    points = np.where(is_fork[:, None], fits.vertices, fits.starts[hits.event_starts[:-1]])
    return BeamLine.estimate(points * detector.cell, detector.beam_width)


def beam_tracks(
    hits: TrackHits, vertices: np.ndarray, line: BeamLine, detector: Detector
) -> np.ndarray:
    """Tell which tracks are the beam's own, on its way in.

    Such a track is straight, and leads from the z axis to a vertex that is off the axis. Or it lies
    on the run's `line`, and is alone in its event.

    Args:
        hits: The tracks of some events of one run.
        vertices: (events, 3) in mm.
        line: The beam's line in that run.
        detector: The events' detector.

    Returns:
        (tracks,) True for each of the beam's.
    """
    is_beam = np.zeros(len(hits.sizes), bool)
    if detector.beam_width is None:
        return is_beam
    cell, beam_width = detector.cell, detector.beam_width / detector.cell
    vertices = vertices.repeat(hits.counts, axis=0) / cell
    is_alone = (hits.counts == 1).repeat(hits.counts)
    is_off_axis = np.hypot(*vertices.T[:2]) > AT_VERTEX * beam_width
    starts = hits.track_starts
    for track in np.flatnonzero(is_alone | is_off_axis):
        centres = hits.centres[starts[track] : starts[track + 1]]
        if is_alone[track]:
            from_line = np.hypot(*line.into_frame(centres * cell).T[:2]) / cell
            is_beam[track] = np.quantile(from_line, 0.9) < 3 * beam_width
        else:
            is_beam[track] = _leads_from_axis(centres - [0, 0, vertices[track, 2]], vertices[track])
    return is_beam


def _leads_from_axis(centres: np.ndarray, vertex: np.ndarray) -> bool:
    """Tell it of a track whose z counts from the vertex's."""
    across, z = centres[:, :2] @ [1, 1j], centres[:, 2]
    slope = ((z - z.mean()) @ across) / (len(z) * z.var() + 1e-9)
    at_vertex = across.mean() - slope * z.mean()
    if not SLOPES[0] < abs(slope) < SLOPES[1]:
        return False
    entrance = -at_vertex / slope  # its real part is the z nearest to the axis
    return bool(
        np.abs(across - at_vertex - slope * z).mean() < NEAR / 3
        and abs(at_vertex - complex(*vertex[:2])) < NEAR
        and abs(entrance.imag * slope) < NEAR
        and (z * entrance.real > 0).mean() > 0.8
    )
