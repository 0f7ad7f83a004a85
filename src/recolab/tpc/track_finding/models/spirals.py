"""The order of the hits of a spiral that starts at the beam, where a spanning tree fails.

The tree jumps between turns that lie closer together than the gaps in the track, as they do near
90°, or where the spiral leaves the pads. But a particle's turns shrink about a nearly fixed centre,
so its first arc is the outermost. Lengths are in the detector's cells.
"""

import numpy as np

FEWEST_HITS = 60
SECTOR = (0.4, 2.2)  # radians from the beam about the centre, where the pads show every turn
SECTOR_BINS = 12
TURN_WIDTH = 0.35  # of one turn's centres; hits further inside the first arc are of later turns
NEAR_BEAM = 3.0  # within which the first arc must pass the z axis
STEEP = 4.0  # the rise in one turn, above which z orders the later turns


def reorder_spiral(
    centres: np.ndarray, directions: np.ndarray, way: np.ndarray, turned: np.ndarray
) -> None:
    """Mend one track's `way` and `turned` in place, if it is a flat or disordered spiral.

    The arguments are as for `follow_tracks` and its results. The length of a flat spiral's later
    turns is then only estimated, from their number of hits.
    """
    if len(way) < FEWEST_HITS:
        return
    units = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    across = units[:, :2]
    normal = across.T @ across
    if np.linalg.det(normal) < 0.1 * np.trace(normal) ** 2:  # it turns too little
        return
    # The centre is where the normals of all hits meet.
    centre = complex(*np.linalg.solve(normal, across.T @ (across * centres[:, :2]).sum(axis=1)))
    spokes = centres[:, :2] @ [1, 1j] - centre
    radii = np.abs(spokes)
    anticlockwise = (across @ [1, 1j] * spokes.conj()).imag / radii
    sense = np.sign(anticlockwise @ np.linalg.norm(directions, axis=1))
    slope = sense * (anticlockwise @ units[:, 2]) / (anticlockwise @ anticlockwise)  # dz by arc
    if max(STEEP, np.ptp(centres[:, 2]) / 0.7) < abs(2 * np.pi * radii.mean() * slope):
        return  # it makes under one turn, so the tree had none to jump to
    widening = np.cov(centres[:, 2], radii)[0, 1] / (centres[:, 2].std() * radii.std() + 1e-9)
    if radii.std() > 1 and abs(slope) > 0.015 and widening * np.sign(slope) > 0.7:
        sense, slope = -sense, -slope  # a particle does not gain energy, whatever the network says
    pitch = 2 * np.pi * radii.mean() * slope
    phases = (sense * np.angle(spokes * -centre.conjugate()) + 0.2) % (2 * np.pi) - 0.2
    lateness = centres[:, 2] * np.clip(pitch / STEEP, -1, 1) - radii

    is_first = _first_arc(phases, lateness)
    if not SECTOR_BINS < is_first.sum() < 0.7 * len(way):
        return
    if abs(radii[is_first].mean() - abs(centre)) > NEAR_BEAM:
        return
    along = (phases - phases[is_first].min()) * radii[is_first].mean() * np.hypot(1, slope)
    arc = along[is_first].max()
    is_early = way < 0.9 * arc
    is_right = is_first[is_early].mean() > 0.9 and way[is_first].max() < 1.2 * arc
    if is_right and abs(pitch) > STEEP:
        return

    later = np.flatnonzero(~is_first)
    later = later[lateness[later].argsort()]
    way[is_first] = along[is_first]
    if abs(pitch) > STEEP:
        rise = np.polyfit(along[is_first], centres[is_first, 2], 1)
        way[later] = ((centres[later, 2] - rise[1]) / rise[0]).clip(arc, arc + len(way))
    else:
        way[later] = arc * (1 + np.arange(1, len(later) + 1) / is_first.sum())
    order = way.argsort()
    steps = np.diff(way[order], prepend=0) / np.hypot(1, slope)
    turned[order] = sense * np.cumsum(steps / radii[order].clip(1))


def _first_arc(phases: np.ndarray, lateness: np.ndarray) -> np.ndarray:
    """Tell which hits lie on the lower envelope of `lateness`, up to the sector's end."""
    edges = np.linspace(*SECTOR, SECTOR_BINS + 1)
    by_lateness = lateness.argsort()
    bins, firsts = np.unique(edges.searchsorted(phases[by_lateness]), return_index=True)
    earliest = by_lateness[firsts[(bins > 0) & (bins <= SECTOR_BINS)]]
    if len(earliest) < 0.7 * SECTOR_BINS:
        return np.zeros(len(phases), bool)
    # A stray hit, or dead pads that hide the first turn, put a bin far from the others' line.
    x, y = phases[earliest], lateness[earliest]
    first, second = np.triu_indices(len(x), 1)
    level = y - x * np.median((y[second] - y[first]) / (x[second] - x[first]))
    is_usual = np.abs(level - np.median(level)) < 1.5 * TURN_WIDTH
    if is_usual.sum() < SECTOR_BINS / 2:
        return np.zeros(len(phases), bool)
    excess = lateness - np.polyval(np.polyfit(x[is_usual], y[is_usual], 2), phases)
    return (phases < SECTOR[1]) & (np.abs(excess) < 1.5 * TURN_WIDTH)
