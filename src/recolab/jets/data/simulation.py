"""Simulated events, made in cached blocks so that a larger sample extends a smaller one."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import awkward as ak
import joblib

from recolab.jets.data.generator import generate_records
from recolab.jets.data.processes import find_process
from recolab.jets.data.record import Record
from recolab.sources.cache import cached_folder

BLOCK = 1000  # events; starting Pythia costs as much as 150 of them


@dataclass(frozen=True)
class Block:
    """One run of Pythia."""

    settings: tuple[str, ...]
    seed: int
    count: int

    def records(self) -> Iterator[Record]:
        return map(Record, generate_records(self.settings, self.seed, self.count))


def plan_blocks(process: str, count: int, seed: int, settings: Sequence[str] = ()) -> list[Block]:
    """The runs that make `count` events. `settings` come last, so they override the process's."""
    settings = ("Beams:eCM = 13000", *find_process(process).settings, *settings)
    return [
        Block(settings, zlib.crc32(f"{process} {seed} {done}".encode()), min(BLOCK, count - done))
        for done in range(0, count, BLOCK)
    ]


def simulate(blocks: Sequence[Block], workers: int) -> tuple[ak.Array, ak.Array]:
    """Particles and partons. The particles carry `charged`, which a pile-up overlay needs."""
    pool = joblib.Parallel(n_jobs=min(workers, len(blocks)))
    folders = pool(joblib.delayed(_cached_block)(block) for block in blocks)
    events = ak.concatenate([ak.from_parquet(folder / "events.parquet") for folder in folders])
    return events.particles, events.partons


def _cached_block(block: Block) -> Path:
    def fill(folder: Path) -> None:
        batches = [
            ak.Array({"particles": record.particles(), "partons": record.partons()})
            for record in block.records()
        ]
        ak.to_parquet(ak.concatenate(batches), folder / "events.parquet")

    return cached_folder("jets", asdict(block) | {"pythia": version("pythia8mc")}, fill)
