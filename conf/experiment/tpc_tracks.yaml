# @package _global_
# Finds each hit's track, and each event's vertex, in both detectors. It trains on the simulations
# below or, given data.path, from the shipped weights on your table's `track` column.
defaults:
  - /task: tpc_tracks
  - /dashboard: tpc_tracks
  - override /data: attpc
  - override /model: track_finder
  - override /optimizer: muon
  - override /sampler: shuffled
  - override /evaluator: [tpc_tracks]
  - _self_

field: tpc
objective: val/loss
shipped_checkpoint: tpc_tracks
start_from_shipped: with_files

datamodule: {_target_: recolab.tpc.track_finding.training.datamodule.TrackFindingData, _partial_: true}
data:
  _target_: recolab.tpc.track_finding.source.TpcTrackSource
  setup: # with the first four, `predict` fits each track's particle and energy
    field: null # magnetic, along the beam, in T
    gas: null # a formula such as D2 or He; P10; or a mixture by volume, such as {He:90,CO2:10}
    pressure: null # Torr
    particles: null # the candidates, such as [p,d]
    electric_field: null # the drift field, in V/m; null is none
    temperature: null # of the gas, in kelvin; null is 293.15
    beam: null # such as 16C; with the next two, it gives the excitation energy
    beam_energy: null # MeV, at z = 0 or at the first point of detector.beam_line
    target: null # the nucleus that the beam hits, such as d
  validation_share: 0.01 # of the events, which choose the best epoch
  test_share: 0.2 # of the events, kept out of training for the report
  batch_size: 32 # events in a training step
  sampler: ${sampler}
  seed: ${seed}
  mixture_events: 42000 # simulated for training, in all
  mixture: # each with its detector, share, and changes to that detector's simulation; null trains on data.simulation
    clean: # a simulation to train on, with low gain, thin tracks and no halo
      detector: attpc
      share: 0.41
      simulation:
        seed: 21
        source:
          shares: {beam: 0.01, elastic: 0.08, alpha_carbon: 0.22, proton: 0.04, four_alpha: 0.45, any: 0.2}
          beam_width: [2.0, 7.0]
          angle: [10.0, 165.0]
        chamber: {radius: 320.0} # tracks may leave the pads and return
        readout: &clean
          packets: 12
          spread: [0.4, 1.8]
          diffusion: [0.02, 0.09]
          peak_gap: [10.0, 60.0]
          gain: [2500.0, 14000.0]
          gain_scatter: 0.1
          threshold: [20.0, 55.0]
          z_noise: [0.0, 3.0]
          blind_radius: [14.0, 24.0]
          halo_share: 0.0
          noisy_share: 0.95
          noise_hits: [0.0, 160.0]
          noise_amplitude: [10.0, 60.0]
          patch_share: 0.1
          patch_radius: [5.0, 20.0]
    rough: # wide tracks, halos, the beam, and the junk of real runs
      detector: attpc
      share: 0.24
      simulation:
        seed: 22
        beam_share: 0.4
        false_share: 0.02
        source:
          shares: {beam: 0.03, elastic: 0.25, alpha_carbon: 0.22, proton: 0.05, four_alpha: 0.2, any: 0.25}
          beam_width: [3.0, 9.0]
        readout: &rough
          packets: 12
          spread: [0.8, 5.5]
          peak_gap: [40.0, 200.0]
          gain: [12000.0, 70000.0]
          gain_scatter: 0.2
          threshold: [20.0, 200.0]
          z_noise: [1.0, 10.0]
          z_wander: [0.0, 1.0]
          blind_radius: [0.0, 25.0]
          halo_share: [0.0, 0.06]
          halo_width: [10.0, 30.0]
          noise_amplitude: [10.0, 80.0]
          hot_share: 0.1
          spark_share: 0.01
          spark_radius: [10.0, 40.0]
          patch_share: 0.3
          patch_radius: [5.0, 25.0]
          echo_share: 0.5
          burst_share: 0.4
          junk_hits: [5.0, 150.0]
          ghost_share: 0.8
          ringing_share: 0.3
          streak_share: 0.4
          quiet_share: 0.5
          one_peak_share: 0.75
    spirals: # the same in deuterium, with light nuclei at all angles
      detector: attpc
      share: 0.07
      simulation:
        seed: 23
        beam_share: 0.4
        source:
          shares: {beam: 0.0, elastic: 0.2, alpha_carbon: 0.0, proton: 0.0, four_alpha: 0.0, any: 0.8}
        chamber: &deuterium {gas: {atoms: [[1, 1]], density: 0.066}, step: 1.5, radius: 300.0}
        readout: {<<: *rough, spread: [0.8, 3.5], gain: [30000.0, 140000.0], halo_share: [0.0, 0.03]}
    transfers: # protons and deuterons near 90°, whose turns merge into discs
      detector: attpc
      share: 0.04
      simulation:
        seed: 26
        source:
          _target_: recolab.tpc.simulation.Transfers
          beam: 16C
          beam_energy: 184.0
          target: d
          states: {p: [0.0, 1.5, 3.0], d: [0.0]}
          energies: [0.5, 11.0]
          beam_width: [2.0, 7.0]
        chamber: *deuterium
        readout: {<<: *clean, spread: [0.8, 2.5], gain: [60000.0, 200000.0], peak_gap: [5.0, 30.0]}
    tilted: # the beam crosses the pads that are read
      detector: attpc
      share: 0.03
      simulation:
        seed: 27
        beam_share: 0.8
        tilt: [3.0, 8.0]
        source:
          shares: {beam: 0.0, elastic: 0.4, alpha_carbon: 0.1, proton: 0.0, four_alpha: 0.0, any: 0.5}
        chamber: {field: 1.0}
        readout: {<<: *rough, spread: [0.8, 3.0], gain: [8000.0, 40000.0], halo_share: 0.0, ghost_share: 0.2}
    no_beam: # tracks and spirals that start anywhere
      detector: {name: attpc, beam_width: null}
      share: 0.03
      simulation:
        seed: 28
        source: &anywhere
          shares: {beam: 0.0, elastic: 0.0, alpha_carbon: 0.0, proton: 0.0, four_alpha: 0.0, any: 1.0}
          beam_width: [3.0, 70.0]
        chamber: *deuterium
        readout: {<<: *clean, gain: [10000.0, 100000.0], blind_radius: 0.0}
    pixels: # straight tracks that are several cells thick
      detector: {name: attpc, beam_width: null, cell: 8.0, aspect: 1.0}
      share: 0.02
      simulation:
        seed: 29
        source: *anywhere
        chamber: {field: 0.0, radius: 150.0, step: 2.0}
        readout: {<<: *clean, packets: 64, spread: [3.0, 14.0], peak_gap: [4.0, 40.0], gain: [20000.0, 150000.0], blind_radius: 0.0, noisy_share: 0.3}
    decays: # of one or two particles, in GADGET II
      detector: gadget2
      share: 0.11
      simulation:
        seed: 24
        pileup_share: 0.05
        false_share: 0.03
        source: &decays
          branches:
            - {label: proton, share: 0.35, particles: [[proton, [0.3, 2.0]]]}
            - {label: alpha, share: 0.3, particles: [[alpha, [0.5, 6.5]]]}
            - {label: proton and alpha, share: 0.2, particles: [[proton, [0.5, 1.8]], [alpha, [0.5, 3.0]]]}
            - {label: two alphas, share: 0.1, particles: [[alpha, [1.0, 4.0]], [alpha, [1.0, 4.0]]]}
            - {label: two protons, share: 0.05, particles: [[proton, [0.5, 1.6]], [proton, [0.5, 1.6]]]}
        readout:
          spread: [0.5, 1.2]
          gain: [16000.0, 46000.0]
          threshold: [15.0, 200.0]
          z_scale: [0.8, 1.4]
          noisy_share: 0.4
          noise_hits: [0.5, 12.0]
          hot_share: 0.2
          hot_hits: [0.5, 3.5]
    wide_decays: # the same, with wide tracks, rough times and dead pads
      detector: gadget2
      share: 0.04
      simulation:
        seed: 25
        source: *decays
        readout:
          spread: [1.0, 3.0]
          gain: [30000.0, 120000.0]
          gain_scatter: 0.25
          z_scale: [0.8, 2.0]
          z_noise: [1.0, 8.0]
          z_wander: [0.0, 1.0]
          dead_share: [0.0, 0.2]
          hot_share: 0.5

optimizer:
  lr: 4.0e-3
  weight_decay: 0.02
trainer:
  max_epochs: 40
  limit_train_batches: 200 # at most in an epoch, so that the learning rate falls in finer steps

predictor: {_target_: recolab.tpc.track_finding.predict.predict, _partial_: true}
exporter: {_target_: recolab.tpc.track_finding.export.export, _partial_: true}
adapter: {_target_: recolab.tpc.training.adapting.adapt, _partial_: true}
simulator: {_target_: recolab.tpc.track_finding.simulate.write_sample, _partial_: true}

idle:
  events:
    settings:
      - data.label*
      - data.gates
      - data.calibration.counts_per_mev
      - data.calibration.pedestal
      - data.range_estimator
      - data.simulation_*
      - data.rough_runs
      - data.views
      - data.sample_format
    why: it is for whole events, and not for finding tracks
  files: {settings: [data.mixture, data.mixture_events], with: [data.path]}
  no_mixture: {settings: [data.mixture_events], without: [data.mixture]}
  test:
    settings: [data.test_share]
    with: [data.mixture]
    without: [data.path]
    why: data.simulation is the test
  export: {settings: [model.min_hits], in: export}
