"""Pythia 8 as a source of generator records."""

from collections.abc import Iterator, Sequence

import awkward as ak
import numpy as np

from recolab.sources.pythia import start_pythia

BATCH = 50  # a record has some 2,000 entries of 150 bytes


def generate_records(settings: Sequence[str], seed: int, count: int) -> Iterator[ak.Array]:
    """`count` events in batches, as `record.py` describes them, with the extra field `charged`."""
    pythia = start_pythia(settings, seed)
    for done in range(0, count, BATCH):
        wanted = min(BATCH, count - done)
        # Entry 0 stands for the whole event. The error mode retries events that Pythia abandons.
        entries = pythia.nextBatch(wanted, errorMode=2.0).prt[:, 1:]
        pdg_id = ak.to_numpy(ak.flatten(entries.id))
        charged = [code for code in np.unique(pdg_id) if pythia.particleData.charge(code)]
        is_beam = entries.status == -12
        yield ak.zip(
            {
                "px": entries.p.px,
                "py": entries.p.py,
                "pz": entries.p.pz,
                "E": entries.p["e"],
                "pdg_id": entries.id,
                "status": ak.where(entries.status > 0, 1, ak.where(is_beam, 4, -entries.status)),
                "mother": entries.mother1 - 1,
                "charged": ak.unflatten(np.isin(pdg_id, charged), ak.num(entries)),
            }
        )
