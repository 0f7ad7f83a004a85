"""ACTS's own simulation and reconstruction, stage by stage."""

import json
from pathlib import Path
from typing import Any

import acts
from acts import examples
from acts.examples import hepmc3, reconstruction, simulation

from recolab.tracking.simulation.collisions import MINIMUM_BIAS, TOP_PAIRS, write_collisions
from recolab.tracking.simulation.detector import QUIET, Detector

mm, GeV, ns = acts.UnitConstants.mm, acts.UnitConstants.GeV, acts.UnitConstants.ns
# Fatras and the CKF log an error for each particle or seed that they give up on, which is routine.
SILENT = acts.logging.FATAL

SEED_UNCERTAINTIES = {
    "initialSigmas": [1 * mm, 1 * mm, *[acts.UnitConstants.degree] * 2, 0, 1 * ns],
    "initialSigmaQoverPt": 0.1 * acts.UnitConstants.e / GeV,
    "initialSigmaPtRel": 0.1,
    "initialVarInflation": [1.0] * 6,
}

_TIGHT_SEEDS = {
    "z": (-2000 * mm, 2000 * mm),
    "deltaR": (1 * mm, 300 * mm),
    "collisionRegion": (-250 * mm, 250 * mm),
    "impactMax": 3 * mm,
    "maxSeedsPerSpM": 1,
    "sigmaScattering": 5,
    "radLengthPerSeed": 0.1,
}

_ODD_FINDER = {
    "numMeasurementsCutOff": 2,
    "stayOnSeed": True,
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
    """An ACTS Sequencer that simulates top pairs with pile-up and finds their seeds.

    Add track finding, solvers and writers with the methods, and then call `sequencer.run()`.
    `Simulation.chain` makes one.

    Args:
        workspace: A folder for the generator's and the detector's files, which must last until the
            Sequencer has run.
        detector: The geometry, the field and the readout.
        events: The number of events.
        pileup: The number of minimum-bias collisions that are added to each event.
        seed: The random seed of the collisions and of the detector's response.
        min_pt: The lowest pT of a wanted track, in GeV.
        min_measurements: The fewest hits of a wanted track.
        seed_finding: "tight" or "odd", as `Simulation.seed_finding`.

    Attributes:
        sequencer: ACTS's Sequencer, which runs on one thread.
        estimation: How `addSeeding` estimates parameters, which `add_seed_filter` needs too.
    """

    def __init__(
        self,
        workspace: Path,
        detector: Detector,
        events: int,
        pileup: int,
        seed: int,
        min_pt: float,
        min_measurements: int,
        seed_finding: str = "tight",
    ) -> None:
        self.detector, self.geometry, self.field = detector, detector.geometry, detector.field
        self.min_pt, self.min_measurements = min_pt, min_measurements  # of the wanted tracks
        self.sequencer = examples.Sequencer(
            events=events, numThreads=1, outputDir=str(workspace), logLevel=QUIET, trackFpes=False
        )
        self.estimation: dict[str, Any] = dict(SEED_UNCERTAINTIES)
        if seed_finding == "odd":
            self.estimation["particleHypothesis"] = acts.ParticleHypothesis.muon
        self._workspace, self._seed_finding = workspace, seed_finding
        self._random = examples.RandomNumbers(seed=seed)
        self._add_collisions(events, pileup, seed)
        self._add_detector_response()
        self._add_seeding()

    def add_track_finding(self, cuts: str, prefix: str = "") -> None:
        """Add the CKF, which reads `<prefix>estimatedseeds` and writes `<prefix>ckf_tracks`.

        Args:
            cuts: "all", "odd" or "loose", as `Simulation.track_finding`.
            prefix: What `add_seed_filter` returned, for a CKF that follows only the kept seeds.
        """
        finder, track_cuts = TRACK_FINDING[cuts]
        if "maxPixelHoles" in finder:
            pixels, short_strips, _ = self.detector.volumes
            finder = finder | {"pixelVolumes": pixels, "stripVolumes": short_strips}
        reconstruction.addCKFTracks(
            self.sequencer,
            self.geometry,
            self.field,
            reconstruction.TrackSelectorConfig(
                pt=(self.min_pt * GeV, None),
                absEta=(None, 3.0),
                loc0=(-4 * mm, 4 * mm),
                nMeasurementsMin=self.min_measurements,
                **track_cuts,
            ),
            reconstruction.CkfConfig(chi2CutOffMeasurement=15.0, chi2CutOffOutlier=25.0, **finder),
            prefix=prefix,
            logLevel=SILENT,
        )

    def add_greedy_solver(self, output: str = "ambi_tracks") -> None:
        """Add ACTS's greedy solver, set as in its ODD example, from `ckf_tracks` to `output`."""
        self.sequencer.addAlgorithm(
            examples.GreedyAmbiguityResolutionAlgorithm(
                level=QUIET,
                inputTracks="ckf_tracks",
                outputTracks=output,
                maximumSharedHits=3,
                maximumIterations=1_000_000,
                nMeasurementsMin=self.min_measurements,
            )
        )

    def add_score_based_solver(self, cuts: str) -> None:
        """Add ACTS's score-based solver, from `ckf_tracks` to `scored_tracks`.

        It is set to find the most particles with the fewest tracks. Pass the `cuts` that
        `add_track_finding` got: they decide how many tracks may share a hit.
        """
        file = self._workspace / "score_based.json"
        weights = {f"{name}ScoreWeight": 0 for name in ("hits", "holes", "outliers", "other")}
        plain = {"sharedHitsFlag": False, "etaBins": [-10, 10], "minHitsPerEta": [0]}
        limits = {f"max{name}PerEta": [99] for name in ("Holes", "Outliers", "SharedHits")}
        unused = {name: [1.0] * 99 for name in ("goodHits", "goodHoles", "fakeHits", "fakeHoles")}
        whole = {**weights, **plain, **limits, **unused, "volumesIds": [*range(256)]}
        file.write_text(json.dumps({"0": whole}), encoding="utf-8")
        self.sequencer.addAlgorithm(
            examples.ScoreBasedAmbiguityResolutionAlgorithm(
                level=QUIET,
                inputTracks="ckf_tracks",
                outputTracks="scored_tracks",
                configFile=str(file),
                useAmbiguityScoring=True,
                minScore=0,
                minScoreSharedTracks=1.5,
                maxShared=5,
                minUnshared=3,
                maxSharedTracksPerMeasurement=2 if cuts == "odd" else 5,
            )
        )

    def write_tracks(self, collection: str, folder: Path, stem: str) -> None:
        """Add a writer of all the tracks of a `collection`, to `folder/event…-<stem>.csv`."""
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
        """Add a writer of the seeds that the CKF reads, to `folder/event…-seed.csv`."""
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
        """Add a writer of the selected particles, to `folder/event…-particles_selected.csv`.

        These are charged, above `min_pt` and within |eta| < 3, and have at least `min_measurements`
        + 2 measurements.
        """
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

    def _add_detector_response(self) -> None:
        entering = simulation.ParticleSelectorConfig(
            rho=(0, 24 * mm), absZ=(0, 1000 * mm), eta=(-3, 3), pt=(0.15 * GeV, None)
        )
        findable = simulation.ParticleSelectorConfig(
            pt=(self.min_pt * GeV, None),
            eta=(-3, 3),
            measurements=(self.min_measurements + 2, None),
            removeNeutral=True,
        )
        simulation.addGenParticleSelection(self.sequencer, entering, logLevel=QUIET)
        simulation.addFatras(
            self.sequencer, self.geometry, self.field, rnd=self._random, logLevel=SILENT
        )
        digitisation = examples.DigitizationAlgorithm.Config(
            digitizationConfigs=self.detector.digitisation,
            surfaceByIdentifier=self.detector.readout,
            randomNumbers=self._random,
        )
        self.sequencer.addAlgorithm(examples.DigitizationAlgorithm(digitisation, QUIET))
        simulation.addDigiParticleSelection(self.sequencer, findable, logLevel=QUIET)

    def _add_seeding(self) -> None:
        cuts: dict[str, Any] = {"minPt": min(0.4, self.min_pt) * GeV}
        if self._seed_finding == "tight":
            cuts = _TIGHT_SEEDS | {
                "r": (None, self.detector.pixel_radius * mm),
                "minPt": min(0.5, self.min_pt) * GeV,
            }
        reconstruction.addSeeding(
            self.sequencer,
            self.geometry,
            self.field,
            geoSelectionConfigFile=self.detector.seeding_file,
            seedFinderConfigArg=reconstruction.SeedFinderConfigArg(**cuts),
            seedFinderOptionsArg=reconstruction.SeedFinderOptionsArg(
                bFieldInZ=self.detector.tesla * acts.UnitConstants.T, beamPos=(0.0, 0.0)
            ),
            logLevel=QUIET,
            **self.estimation,
        )
