"""Proton collisions from Pythia, written as the HepMC3 text that ACTS's reader overlays."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recolab.sources.pythia import start_pythia

TOP_PAIRS = "Top:qqbar2ttbar = on"
MINIMUM_BIAS = "SoftQCD:all = on"

_PRIMARY_VERTEX = (0.0, 0.0, 0.0, 0.0)
_BEAMS = ["P 1 0 2212 0 0 7000 7000 0.938 4", "P 2 0 2212 0 0 -7000 7000 0.938 4"]
_NEUTRINO = "12 0 0 1 1 0"


def write_collisions(file: Path, process: str, count: int, seed: int) -> None:
    """Generate proton collisions at 14 TeV with Pythia, and write them as HepMC3 text.

    Only the final particles that a tracker could see are written: those above 0.1 GeV in pT, within
    |eta| < 4, and made within 30 mm of the beam.

    Args:
        file: The file to write, which replaces any that exists.
        process: Pythia's setting that turns the process on, such as `TOP_PAIRS`.
        count: The number of collisions.
        seed: The seed of Pythia's random numbers.
    """
    pythia = start_pythia(["Beams:eCM = 14000", process], seed)
    with file.open("w", encoding="ascii") as text:
        text.write("HepMC::Version 3.02.06\nHepMC::Asciiv3-START_EVENT_LISTING\n")
        number = 0
        while number < count:
            if pythia.next():
                text.writelines(f"{line}\n" for line in _record(number, pythia.event))
                number += 1
        text.write("HepMC::Asciiv3-END_EVENT_LISTING\n")


def _record(number: int, event: Any) -> list[str]:
    """Write one event's lines, with one stand-in parent a vertex, which ACTS reads faster."""
    vertices = defaultdict(list)
    for position, particle in _visible_particles(event):
        vertices[position].append(particle)
    # HepMC3 drops a vertex that nothing leaves.
    primaries = vertices.pop(_PRIMARY_VERTEX, [_NEUTRINO])

    lines = [*_BEAMS, "V -1 0 [1,2]"]
    last = len(_BEAMS)
    for vertex, (position, particles) in enumerate([((), primaries), *vertices.items()], 1):
        if position:
            last += 1
            lines.append(f"P {last} -1 310 0 0 1 2 0.498 2")
            lines.append(f"V -{vertex} 0 [{last}] @ {' '.join(map(str, position))}")
        lines += [f"P {n} -{vertex} {text} 1" for n, text in enumerate(particles, last + 1)]
        last += len(particles)
    return [f"E {number} {len(vertices) + 1} {last}", "U GEV MM", *lines]


def _visible_particles(event: Any) -> Iterator[tuple[tuple[float, ...], str]]:
    """Yield where each was made (x, y, z, t in mm), and its id, four-momentum and mass as text."""
    for index in range(event.size()):
        p = event[index]
        if not (p.isFinal() and p.pT() > 0.1 and abs(p.eta()) < 4):
            continue
        position = tuple(round(x, 4) for x in (p.xProd(), p.yProd(), p.zProd(), p.tProd()))
        if math.hypot(*position[:2]) < 30:
            momentum = f"{p.px():.7g} {p.py():.7g} {p.pz():.7g} {p.e():.9g}"
            yield position, f"{p.id()} {momentum} {p.m():.7g}"
