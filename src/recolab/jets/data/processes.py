"""The processes that Pythia simulates when no files are given."""

from dataclasses import dataclass

from recolab.errors import InputError


@dataclass(frozen=True)
class Process:
    """Pythia's settings, and the cuts (GeV) that the spectral-jet paper puts on its jets."""

    settings: tuple[str, ...]
    min_jet_pt: float = 30.0
    min_leading_jet_pt: float = 0.0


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
            f"{code}:m0 = {mass}",
            f"{code}:mWidth = 0.01",
            f"{code}:doForceWidth = on",
            f"{code}:mMin = {mass - 1}",
            f"{code}:mMax = {mass + 1}",
            f"{code}:onMode = off",
        ]
    return (*settings, "35:onIfMatch = 25 25", "25:onIfMatch = 5 -5")


PROCESSES = {
    "light_higgs": Process(_higgs_cascade(125, 40), min_jet_pt=15.0, min_leading_jet_pt=20.0),
    "heavy_higgs": Process(_higgs_cascade(500, 125)),
    "top": Process(
        (
            "Top:gg2ttbar = on",
            "Top:qqbar2ttbar = on",
            "24:onMode = off",
            "24:onPosIfAny = 1 2 3 4",
            "24:onNegIfAny = 11 13",
        )
    ),
    "qcd": Process(("HardQCD:all = on", "PhaseSpace:pTHatMin = 100")),
    "minimum_bias": Process(("SoftQCD:inelastic = on",)),
}


def find_process(name: str) -> Process:
    if name not in PROCESSES:
        raise InputError(f"There is no process {name!r}. Choose from {', '.join(PROCESSES)}.")
    return PROCESSES[name]
