# @package _global_
# A compact encoder for both detectors, trained without labels: on the simulations below or, given
# data.path, from the shipped weights on your own runs.
defaults:
  - tpc
  - /data@data.corpus.gadget2: gadget2
  - /data@data.corpus.attpc: attpc
  - /data@data.corpus.attpc_clean: attpc
  - override /task: tpc_pretraining
  - override /model: encoder
  - override /optimizer: muon
  - override /sampler: shuffled
  - _self_

shipped_checkpoint: tpc_encoder
start_from_shipped: with_files

datamodule: {_target_: recolab.tpc.training.corpus.CorpusData}
data:
  batch_size: 192
  validation_share: 0.03
  corpus:
    gadget2:
      simulation:
        events: 168000
        seed: 11
        per_hit: true
        pileup_share: 0.02
        source:
          branches:
            - {label: proton, share: 0.22, particles: [[proton, [0.3, 2.0]]]}
            - {label: alpha, share: 0.3, particles: [[alpha, [0.5, 6.5]]]}
            - {label: proton and alpha, share: 0.19, particles: [[proton, [0.3, 1.8]], [alpha, [0.3, 3.0]]]}
            - {label: two alphas, share: 0.25, particles: [[alpha, [0.5, 4.0]], [alpha, [0.5, 4.0]]]}
            - {label: two protons, share: 0.03, particles: [[proton, [0.3, 1.6]], [proton, [0.3, 1.6]]]}
            - {label: noise, share: 0.03, particles: []}
        readout: # what runs of several groups span
          spread: [0.5, 1.2]
          gain: [16000.0, 46000.0]
          threshold: [15.0, 200.0]
          pedestal_scatter: [5.0, 40.0]
          saturation: [2800.0, 4800.0]
          noisy_share: 0.3
          noise_hits: [0.5, 12.0]
          hot_share: 0.1
          hot_hits: [0.5, 3.5]
          spark_share: 0.015
          spark_radius: [4.0, 30.0]
    attpc:
      simulation: {events: 5000, seed: 12, per_hit: true}
    attpc_clean: # low gain, thin tracks and no halo: the other end of what groups reconstruct
      detector: {name: attpc} # for CorpusData in Python, which otherwise goes by the entry's name
      simulation:
        events: 30000
        seed: 13
        per_hit: true
        source: # mostly the channels whose tracks are hard to count
          shares: {beam: 0.0, elastic: 0.12, alpha_carbon: 0.3, proton: 0.04, four_alpha: 0.38, alpha_proton: 0.16}
          beam_width: [1.0, 6.0]
          angle: [15.0, 165.0]
        chamber: {radius: 330.0, step: 1.5} # tracks may leave the pads and return
        readout:
          packets: 12
          spread: [0.7, 2.2]
          diffusion: [0.03, 0.1]
          peak_gap: [8.0, 25.0]
          gain: [5000.0, 13000.0]
          gain_scatter: 0.08
          shaping: [1.0, 6.0]
          threshold: [25.0, 50.0]
          z_noise: [0.0, 2.5]
          z_wander: [0.0, 0.5]
          blind_radius: [16.0, 24.0]
          dead_share: [0.0, 0.01]
          halo_share: 0.0
          noisy_share: 0.6
          noise_hits: [0.0, 160.0]
          noise_amplitude: [10.0, 60.0]
          noise_z: [-100.0, 1100.0]
      views: {shift: 1.0, dropped_share: 0.03, split_share: 0.05, noise_hits: 2, hot_share: 0.1}

sampler:
  shortest_epoch: 0
optimizer:
  lr: 4.0e-3
  weight_decay: 0.05
trainer:
  max_epochs: 8

idle:
  views:
    settings: [data.views]
    without: [data.path]
    why: each simulation has its data.corpus.<name>.views
  corpus: {settings: [data.corpus], with: [data.path]}
  tracks: {settings: [task.track_weight], with: [data.path], why: real hits have no true tracks}
  test: {settings: [data.test_share], why: an encoder is tested by probes}
  rough_runs: {settings: [data.rough_runs], why: data.corpus says what an encoder learns from}
  range:
    settings: [data.range_estimator]
    in: train
    with: [data.path]
    without: [data.gates]
    why: nothing measures a range
  simulated_range:
    settings: [data.range_estimator]
    in: train
    without: [data.gates, data.simulation_gates]
    why: nothing measures a range
  members:
    settings:
      - data.corpus.*.path
      - data.corpus.*.reader
      - data.corpus.*.label*
      - data.corpus.*.gates
      - data.corpus.*.calibration
      - data.corpus.*.range_estimator
      - data.corpus.*.simulation_*
      - data.corpus.*.rough_runs
      - data.corpus.*.sample_format
    why: a corpus takes only each detector, simulation and views
