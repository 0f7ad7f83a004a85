"""Three small events, and the means to write them and to compare what is read back."""

import awkward as ak
import numpy as np
import pyhepmc

from jets.toys import records, spray
from recolab.jets import Rivals
from recolab.jets.data.arrays import flatten_momenta

EVENTS = records(*(spray(seed, 8) for seed in range(3)))
POLAR = {"pt": EVENTS.pt, "eta": EVENTS.eta, "phi": EVENTS.phi, "mass": 0 * EVENTS.pt}
WEIGHTS = [2.0, -0.5, 1e-6]
NO_RIVALS = Rivals(radii=[], other_radii=[], drawn_radii=[], definitions={})
BEAMS = [(2212, 4, 0, 6500), (2212, 4, 0, -6500)]


def assert_same(particles, expected=EVENTS):
    assert ak.num(particles).tolist() == ak.num(expected).tolist()
    np.testing.assert_allclose(*(flatten_momenta(x)[0] for x in (particles, expected)), rtol=1e-6)


def write_hepmc(file, format, vertices, weights=(), names=()):
    """One event. A vertex has the rows in and the rows out, each of id, status, px and pz."""
    record, particles = pyhepmc.GenEvent(), {}
    record.run_info = pyhepmc.GenRunInfo()
    record.run_info.weight_names = list(names)
    record.weights = list(weights)
    for rows in vertices:
        vertex = pyhepmc.GenVertex()
        for add, side in zip((vertex.add_particle_in, vertex.add_particle_out), rows, strict=True):
            for row in side:
                code, status, px, pz = row
                momentum = (px, 0, pz, np.hypot(px, pz) + 80 * (abs(code) in (6, 24)))
                add(particles.setdefault(row, pyhepmc.GenParticle(momentum, code, status)))
        record.add_vertex(vertex)
    with pyhepmc.open(file, "w", format=format) as writer:
        writer.write(record)
    return file


def table(**columns):
    return ak.zip(columns, depth_limit=1)
