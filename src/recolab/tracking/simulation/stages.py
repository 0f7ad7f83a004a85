"""ACTS's own simulation and reconstruction on its GenericDetector, stage by stage."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import acts
from acts import examples
from acts.examples import hepmc3, reconstruction, simulation

from recolab.tracking.simulation.collisions import MINIMUM_BIAS, TOP_PAIRS, write_collisions

mm, GeV, ns = acts.UnitConstants.mm, acts.UnitConstants.GeV, acts.UnitConstants.ns
QUIET = acts.logging.WARNING
# Fatras and the CKF log an error for each particle or seed that they give up on, which is routine.
SILENT = acts.logging.FATAL

PIXELS, SHORT_STRIPS, LONG_STRIPS = [7, 8, 9], [12, 13, 14], [16, 17, 18]
Resolution = Sequence[Sequence[float]]  # mm, for each coordinate that those three measure

SEED_UNCERTAINTIES = {
    "initialSigmas": [1 * mm, 1 * mm, *[acts.UnitConstants.degree] * 2, 0, 1 * ns],
    "initialSigmaQoverPt": 0.1 * acts.UnitConstants.e / GeV,
    "initialSigmaPtRel": 0.1,
    "initialVarInflation": [1.0] * 6,
}

_ODD_FINDER = {
    "numMeasurementsCutOff": 2,
    "stayOnSeed": True,
    "pixelVolumes": PIXELS,
    "stripVolumes": SHORT_STRIPS,
    "maxPixelHoles": 1,
    "maxStripHoles": 2,
}
_ODD_CUTS = {"maxHoles": 2, "maxOutliers": 2}
# name: (settings of the CKF, further cuts on its tracks)
TRACK_FINDING: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "odd": ({**_ODD_FINDER, "seedDeduplication": True}, _ODD_CUTS),
    "all": ({**_ODD_FINDER, "seedDeduplication": False}, _ODD_CUTS),
    "loose": ({"numMeasurementsCutOff": 10, "stayOnSeed": False, "seedDeduplication": False}, {}),
}


class Chain:
    """A Sequencer that simulates top pairs with pile-up and seeds them; add track finding to it.

    `workspace` takes the generator's and the detector's files, and must last until `run` ends.
    """

    tesla = 2.0
    min_pt = 1.0  # GeV, of the wanted tracks
    estimation = SEED_UNCERTAINTIES

    def __init__(
        self, workspace: Path, events: int, pileup: int, seed: int, resolution: Resolution
    ) -> None:
        # The geometry points into the detector without owning it.
        self._detector = examples.GenericDetector(
            logLevel=QUIET, surfaceLogLevel=QUIET, layerLogLevel=QUIET, volumeLogLevel=QUIET
        )
        self.geometry = self._detector.trackingGeometry()
        self.field = acts.ConstantBField(acts.Vector3(0, 0, self.tesla * acts.UnitConstants.T))
        self.sequencer = examples.Sequencer(
            events=events, numThreads=1, outputDir=str(workspace), logLevel=QUIET, trackFpes=False
        )
        self._workspace = workspace
        self._random = examples.RandomNumbers(seed=seed)
        self._add_collisions(events, pileup, seed)
        self._add_detector_response(resolution)
        self._add_seeding()

    def add_track_finding(self, cuts: str, prefix: str = "") -> None:
        """The CKF, from `<prefix>estimatedseeds` to `<prefix>ckf_tracks`."""
        finder, track_cuts = TRACK_FINDING[cuts]
        reconstruction.addCKFTracks(
            self.sequencer,
            self.geometry,
            self.field,
            reconstruction.TrackSelectorConfig(
                pt=(self.min_pt * GeV, None),
                absEta=(None, 3.0),
                loc0=(-4 * mm, 4 * mm),
                nMeasurementsMin=7,
                **track_cuts,
            ),
            reconstruction.CkfConfig(chi2CutOffMeasurement=15.0, chi2CutOffOutlier=25.0, **finder),
            prefix=prefix,
            logLevel=SILENT,
        )

    def add_greedy_solver(self, output: str = "ambi_tracks") -> None:
        """On `ckf_tracks`, set as in ACTS's ODD example."""
        self.sequencer.addAlgorithm(
            examples.GreedyAmbiguityResolutionAlgorithm(
                level=QUIET,
                inputTracks="ckf_tracks",
                outputTracks=output,
                maximumSharedHits=3,
                maximumIterations=1_000_000,
                nMeasurementsMin=7,
            )
        )

    def write_tracks(self, collection: str, folder: Path, stem: str) -> None:
        self.sequencer.addWriter(
            examples.CsvTrackWriter(
                level=QUIET,
                inputTracks=collection,
                inputMeasurementParticlesMap="measurement_particles_map",
                outputDir=str(folder),
                fileName=f"{stem}.csv",
                ptMin=0,  # its own cuts would hide tracks, whose seeds then look useless
                nMeasurementsMin=0,
            )
        )

    def write_seeds(self, folder: Path) -> None:
        self.sequencer.addWriter(
            examples.CsvSeedWriter(
                level=QUIET,
                # Not "seeds": those without an estimate would shift the rows against each other.
                inputSeeds="estimatedseeds",
                inputTrackParameters="estimatedparameters",
                inputSimHits="simhits",
                inputMeasurementParticlesMap="measurement_particles_map",
                inputMeasurementSimHitsMap="measurement_simhits_map",
                outputDir=str(folder),
                fileName="seed.csv",
            )
        )

    def write_particles(self, folder: Path) -> None:
        """Charged, above `min_pt`, within |eta| < 3 and with nine hits or more."""
        self.sequencer.addWriter(
            examples.CsvParticleWriter(
                level=QUIET,
                inputParticles="particles_selected",
                outputDir=str(folder),
                outputStem="particles_selected",
            )
        )

    def _add_collisions(self, events: int, pileup: int, seed: int) -> None:
        inputs = []
        for index, (process, per_event) in enumerate([(TOP_PAIRS, 1), (MINIMUM_BIAS, pileup)]):
            if per_event:
                file = self._workspace / f"collisions{index}.hepmc3"
                write_collisions(file, process, events * per_event, 2 * seed - 1 + index)
                inputs.append(hepmc3.HepMC3Reader.Input.Fixed(file, per_event))
        beam_spot = examples.GaussianVertexGenerator(
            mean=acts.Vector4(0, 0, 0, 0),
            stddev=acts.Vector4(0.0125 * mm, 0.0125 * mm, 55.5 * mm, 5 * ns),
        )
        self.sequencer.addReader(
            hepmc3.HepMC3Reader(
                level=QUIET,
                inputs=inputs,
                outputEvent="event",
                numEvents=events,
                checkEventNumber=False,
                randomNumbers=self._random,
                vertexGenerator=beam_spot,
            )
        )
        self.sequencer.addAlgorithm(
            hepmc3.HepMC3InputConverter(
                level=QUIET,
                inputEvent="event",
                outputParticles="particles_generated",
                outputVertices="vertices_generated",
            )
        )

    def _add_detector_response(self, resolution: Resolution) -> None:
        entering = simulation.ParticleSelectorConfig(
            rho=(0, 24 * mm), absZ=(0, 1000 * mm), eta=(-3, 3), pt=(0.15 * GeV, None)
        )
        findable = simulation.ParticleSelectorConfig(
            pt=(self.min_pt * GeV, None), eta=(-3, 3), measurements=(9, None), removeNeutral=True
        )
        smearing = self._workspace / "smearing.json"
        smearing.write_text(json.dumps(_smearing(resolution)), encoding="utf-8")
        detector = (self.sequencer, self.geometry, self.field)
        simulation.addGenParticleSelection(self.sequencer, entering, logLevel=QUIET)
        simulation.addFatras(*detector, rnd=self._random, logLevel=SILENT)
        simulation.addDigitization(
            *detector, digiConfigFile=smearing, rnd=self._random, logLevel=QUIET
        )
        simulation.addDigiParticleSelection(self.sequencer, findable, logLevel=QUIET)

    def _add_seeding(self) -> None:
        layers = self._workspace / "seeding_layers.json"
        layers.write_text(json.dumps([{"volume": volume} for volume in PIXELS]), encoding="utf-8")
        reconstruction.addSeeding(
            self.sequencer,
            self.geometry,
            self.field,
            geoSelectionConfigFile=layers,
            seedFinderConfigArg=reconstruction.SeedFinderConfigArg(
                r=(None, 200 * mm),
                z=(-2000 * mm, 2000 * mm),
                deltaR=(1 * mm, 300 * mm),
                collisionRegion=(-250 * mm, 250 * mm),
                impactMax=3 * mm,
                minPt=0.5 * GeV,
                maxSeedsPerSpM=1,
                sigmaScattering=5,
                radLengthPerSeed=0.1,
            ),
            seedFinderOptionsArg=reconstruction.SeedFinderOptionsArg(
                bFieldInZ=self.tesla * acts.UnitConstants.T, beamPos=(0.0, 0.0)
            ),
            logLevel=QUIET,
            **self.estimation,
        )


def _smearing(resolution: Resolution) -> dict[str, Any]:
    """In the layout of ACTS's digitisation files."""
    subsystems = (PIXELS, SHORT_STRIPS, LONG_STRIPS)
    entries = [
        {
            "volume": volume,
            "value": {
                "smearing": [
                    {"index": index, "type": "Gauss", "mean": 0.0, "stddev": width}
                    for index, width in enumerate(widths)
                ]
            },
        }
        for volumes, widths in zip(subsystems, resolution, strict=True)
        for volume in volumes
    ]
    header = {"format-version": 0, "value-identifier": "digitization-configuration"}
    return {"acts-geometry-hierarchy-map": header, "entries": entries}
