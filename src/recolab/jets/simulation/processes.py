"""Pythia's processes, made in cached blocks so that a larger sample extends a smaller one."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import awkward as ak
import joblib
import numpy as np

from recolab.errors import InputError
from recolab.jets.data.record import Record
from recolab.settings import check_number
from recolab.sources.cache import cached_folder

BLOCK = 1000  # events in one run; starting Pythia costs as much as 150 of them
BATCH = 50  # events in memory at once; a record has some 2,000 entries of 150 bytes


@dataclass(frozen=True)
class Process:
    """A kind of collision that Pythia simulates, with the cuts that its jets usually get.

    Attributes:
        settings: Pythia's settings.
        min_jet_pt: The default cut on jet pT in GeV, as in Cerro et al., JHEP 02 (2022) 165.
        min_leading_jet_pt: The default cut on the pT of an event's hardest jet, in GeV.
        truth: The kinds of truth that the events hold: "partons", and perhaps "bosons".
        with_masses: Gives the settings for other masses of the parent and the boson, in GeV. None
            if the process has no boson.
    """

    settings: tuple[str, ...]
    min_jet_pt: float = 30.0
    min_leading_jet_pt: float = 0.0
    truth: tuple[str, ...] = ("partons", "bosons")
    with_masses: Callable[[float, float], tuple[str, ...]] | None = None


def _higgs_cascade(heavy_mass: float, light_mass: float) -> tuple[str, ...]:
    """gg -> H -> hh -> 4b, with both resonances narrow."""
    settings = [
        "Higgs:useBSM = on",
        "HiggsBSM:gg2H2 = on",
        "Higgs:clipWings = off",
        "HiggsH2:coup2H1H1 = 1",
    ]
    for code, mass in ((35, heavy_mass), (25, light_mass)):
        settings += [
            f"{code}:m0 = {mass:g}",
            f"{code}:mWidth = 0.01",
            f"{code}:doForceWidth = on",
            f"{code}:mMin = {mass - 1:g}",
            f"{code}:mMax = {mass + 1:g}",
            f"{code}:onMode = off",
        ]
    return (*settings, "35:onIfMatch = 25 25", "25:onIfMatch = 5 -5")


TOP_PAIRS = (
    "Top:gg2ttbar = on",
    "Top:qqbar2ttbar = on",
    "24:onMode = off",
    "24:onPosIfAny = 1 2 3 4",
    "24:onNegIfAny = 11 13",
)
PROCESSES = {
    "light_higgs": Process(_higgs_cascade(125, 40), 15.0, 20.0, with_masses=_higgs_cascade),
    "heavy_higgs": Process(_higgs_cascade(500, 125), with_masses=_higgs_cascade),
    "top": Process(
        TOP_PAIRS, with_masses=lambda top, w: (*TOP_PAIRS, f"6:m0 = {top:g}", f"24:m0 = {w:g}")
    ),
    "qcd": Process(("HardQCD:all = on", "PhaseSpace:pTHatMin = 100"), truth=("partons",)),
    "minimum_bias": Process(("SoftQCD:inelastic = on",), truth=("partons",)),
}


def find_process(name: str) -> Process:
    """Return the entry of `PROCESSES` with this name, or raise an `InputError` that lists them."""
    if name not in PROCESSES:
        raise InputError(f"There is no process {name!r}. Choose from {', '.join(PROCESSES)}.")
    return PROCESSES[name]


@dataclass(frozen=True)
class Block:
    """One run of Pythia, which is the unit of the cache.

    Attributes:
        settings: All of Pythia's settings.
        seed: Pythia's seed.
        count: The number of events.
    """

    settings: tuple[str, ...]
    seed: int
    count: int

    def records(self) -> Iterator[Record]:
        """Run Pythia, without the cache, and yield the full records of `BATCH` events at a time."""
        return map(Record.from_awkward, generate_records(self.settings, self.seed, self.count))


def process_settings(name: str, masses: Sequence[float] | None = None) -> tuple[str, ...]:
    """Return Pythia's settings for the named process.

    Args:
        name: A key of `PROCESSES`.
        masses: The parent's mass and the boson's, in GeV; None for the usual ones.

    Raises:
        InputError: If the process is unknown, or `masses` are given that are out of range, do not
            allow the decay, or are for a process without a boson.
    """
    process, key = find_process(name), f"data.masses.{name}"
    if masses is None:
        return process.settings
    if process.with_masses is None:
        raise InputError(f"{key} has no effect: that process has no boson.")
    if not isinstance(masses, Sequence) or len(masses) != 2:
        raise InputError(f"{key} must be the parent's mass and the boson's, such as [200,60].")
    check_number(f"The boson's mass in {key}", masses[1], 12, 3000)
    threshold = masses[1] + 6 if name == "top" else 2 * masses[1] + 2
    check_number(f"The parent's mass in {key}", masses[0], threshold, 6000)
    return process.with_masses(*masses)


def plan_blocks(
    process: str,
    count: int,
    seed: int,
    settings: Sequence[str] = (),
    masses: Sequence[float] | None = None,
) -> list[Block]:
    """Plan the runs of Pythia that make `count` events of a process at 13 TeV.

    Args:
        process: A key of `PROCESSES`.
        count: The number of events, which are split into runs of at most `BLOCK`.
        seed: Decides each run's seed, together with the process and the run's position.
        settings: Further settings of Pythia, which override those of the process.
        masses: The parent's mass and the boson's, in GeV; None for the usual ones.
    """
    settings = ("Beams:eCM = 13000", *process_settings(process, masses), *settings)
    return [
        Block(settings, zlib.crc32(f"{process} {seed} {done}".encode()), min(BLOCK, count - done))
        for done in range(0, count, BLOCK)
    ]


def plan_pileup(count: int, seed: int, settings: Sequence[str] = ()) -> list[Block]:
    """Plan the runs of Pythia that make `count` minimum-bias collisions, as `plan_blocks` does.

    Of the hard collisions' further `settings`, pile-up shares those of the groups `Beams`, `Tune`,
    `PDF` and `ParticleDecays`, unless they name a file of hard events. Any other, such as a cut on
    the hard process or "PartonLevel:MPI = off", would spoil a minimum-bias collision.
    """
    shared = re.compile(r"\s*(Beams|Tune|PDF|ParticleDecays):", re.IGNORECASE)
    from_file = re.compile(r"LHEF|frameType\W+[45]", re.IGNORECASE)
    kept = [each for each in settings if shared.match(each) and not from_file.search(each)]
    return plan_blocks("minimum_bias", count, seed, kept)


def simulate(blocks: Sequence[Block], workers: int) -> tuple[ak.Array, ak.Array]:
    """Return the events of `blocks`, from the cache or else from Pythia in `workers` processes.

    Returns:
        The visible particles and the hard partons, with a list for each event and the fields that
        `Events` describes. The particles also have `charged`, which a pile-up overlay needs.
    """
    folders = cache_blocks(blocks, workers)
    events = ak.concatenate([ak.from_parquet(folder / "events.parquet") for folder in folders])
    return events.particles, events.partons


def cache_blocks(blocks: Sequence[Block], workers: int) -> list[Path]:
    """Run Pythia for those of the `blocks` that the cache lacks, and return each block's folder."""
    pool = joblib.Parallel(n_jobs=min(workers, len(blocks)))
    return pool(joblib.delayed(_cached_block)(block) for block in blocks)


def _cached_block(block: Block) -> Path:
    def fill(folder: Path) -> None:
        batches = [
            ak.Array({"particles": record.particles(), "partons": record.partons()})
            for record in block.records()
        ]
        ak.to_parquet(ak.concatenate(batches), folder / "events.parquet")

    return cached_folder("jets", asdict(block) | {"pythia": version("pythia8mc")}, fill)


def generate_records(settings: Sequence[str], seed: int, count: int) -> Iterator[ak.Array]:
    """Run Pythia for `count` events.

    Yields:
        The full records of up to `BATCH` events, with the fields that `recolab.jets.data.record`
        describes and `charged`.
    """
    from recolab.sources.pythia import start_pythia  # only here, to spare `predict` its start-up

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
