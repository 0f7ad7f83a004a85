command: train
name: tpc
seed: 0
checkpoint: null
resume: null
monitor: val/loss
monitor_mode: auto
checkpoint_minutes: 10
runs: null
metrics: null
objective: val/loss
field: tpc
task:
  _target_: recolab.tpc.training.classifier.Classifier
  _partial_: true
  plane_weight: 1.0
  augmentation:
    _target_: recolab.tpc.data.augmentation.Augmentation
    shift: 0.0
    mirror: true
    gain: 1.15
    hot_share: 0.15
    clipped_share: 0.15
predictor:
  _target_: recolab.tpc.predict.predict
  _partial_: true
exporter:
  _target_: recolab.tpc.export.export
  _partial_: true
simulator:
  _target_: recolab.tpc.samples.write_sample
  _partial_: true
importer: null
adapter:
  _target_: recolab.tpc.training.adapting.adapt
  _partial_: true
shipped_checkpoint: null
start_from_shipped: never
data:
  _target_: recolab.tpc.data.module.TpcData
  _convert_: all
  detector:
    name: gadget2
    title: GADGET II
    radius: 39.4
    cell: 2.2
    typical_charge: 900.0
    typical_gain: 27500.0
    bands:
    - name: proton
      lengths:
      - 9.0
      - 10.5
      - 13.6
      - 17.0
      - 22.7
      - 29.8
      - 38.3
      - 51.0
      - 62.7
      energies:
      - 0.52
      - 0.59
      - 0.7
      - 0.8
      - 0.97
      - 1.145
      - 1.345
      - 1.6
      - 1.83
      spreads:
      - 0.15
      - 0.13
      - 0.1
      - 0.08
      - 0.07
      - 0.07
      - 0.065
      - 0.06
      - 0.06
      skews:
      - 0.13
      - 0.18
      - 0.28
      - 0.33
      - 0.38
      - 0.41
      - 0.43
      - 0.44
      - 0.44
      saturation_loss: 0.55
    - name: alpha
      lengths:
      - 9.0
      - 10.6
      - 13.6
      - 17.6
      - 23.2
      - 29.4
      - 37.6
      - 50.0
      energies:
      - 1.65
      - 2.0
      - 2.52
      - 3.04
      - 3.68
      - 4.37
      - 5.12
      - 6.15
      spreads:
      - 0.15
      - 0.08
      - 0.06
      - 0.05
      - 0.05
      - 0.05
      - 0.05
      - 0.05
      skews:
      - 0.05
      - 0.05
      - 0.12
      - 0.18
      - 0.25
      - 0.3
      - 0.33
      - 0.36
      saturation_loss: 1.25
  path: tpc/events.h5
  reader:
    _target_: recolab.tpc.readers.Reader
    skip_bad_events: false
    gadget:
      _target_: recolab.tpc.readers.GadgetRuns
      mm_per_bucket: null
      hits: peaks
      threshold: 54.8
      baseline: null
      channel_table: null
      pad_map: null
    drop_vetoed: false
    arrays:
      _target_: recolab.tpc.readers.Arrays
      charge_column: null
      lengths: null
  labels: tpc/labels.csv
  label_column: null
  gates: {}
  calibration:
    _target_: recolab.tpc.calibration.Calibration
    counts_per_mev: null
    pedestal: null
    z_scale: null
  range_estimator: spread
  simulation:
    _target_: recolab.tpc.simulation.Simulator
    events: 50000
    seed: 1
    source:
      _target_: recolab.tpc.simulation.Decays
      beam_width: 14.0
      branches:
      - label: proton
        share: 0.15
        particles:
        - - proton
          - 0.8
      - label: proton
        share: 0.1
        particles:
        - - proton
          - 1.6
      - label: proton
        share: 0.35
        particles:
        - - proton
          - - 0.3
            - 1.9
      - label: alpha
        share: 0.1
        particles:
        - - alpha
          - 2.0
      - label: alpha
        share: 0.3
        particles:
        - - alpha
          - - 0.5
            - 5.5
    chamber:
      _target_: recolab.tpc.simulation.Chamber
      gas:
        _target_: recolab.tpc.simulation.Gas
        atoms:
        - - 18
          - 90
        - - 6
          - 10
        - - 1
          - 40
        density: 1.643
      radius: 35.0
      length: 400.0
      field: 0.0
      step: 0.25
    readout:
      _target_: recolab.tpc.simulation.Readout
      pads:
        _target_: recolab.tpc.simulation.SquarePads
        pitch: 2.2
        radius: 39.39
      packets: 60
      spread: 0.7
      diffusion: 0.125
      peak_gap: 40.0
      gain:
      - 21000.0
      - 36500.0
      gain_scatter: 0.1
      resolution: 0.057
      threshold:
      - 55.0
      - 160.0
      pedestal:
      - 0.0
      - 450.0
      pedestal_scatter: 30.0
      saturation: 4095.0
      z_scale:
      - 0.72
      - 1.76
      z_noise: 0.8
      z_offset:
      - 83.0
      - 87.0
      triggered: true
      noisy_share: 0.11
      noise_hits:
      - 0.5
      - 5.0
      noise_amplitude: 90.0
      noise_z:
      - 10.0
      - 500.0
  simulation_labels: gates
  simulation_gates:
    proton:
    - - 0.4
      - 14.0
    - - 0.4
      - 22.0
    - - 0.9
      - 48.0
    - - 1.4
      - 78.0
    - - 2.1
      - 78.0
    - - 2.0
      - 52.0
    - - 1.3
      - 29.0
    - - 0.95
      - 18.0
    - - 0.7
      - 14.0
    alpha:
    - - 1.1
      - 5.0
    - - 1.1
      - 14.0
    - - 2.0
      - 26.0
    - - 3.0
      - 42.0
    - - 4.0
      - 55.0
    - - 6.5
      - 65.0
    - - 6.5
      - 25.0
    - - 2.5
      - 8.0
  rough_runs:
    share: 0.6
    pileup_share: 0.01
    false_share: 0.04
    readout:
      spread:
      - 0.5
      - 1.3
      gain:
      - 20000.0
      - 38000.0
      threshold:
      - 10.0
      - 260.0
      pedestal_scatter:
      - 5.0
      - 40.0
      saturation:
      - 1300.0
      - 4200.0
      z_scale:
      - 0.8
      - 1.4
      noisy_share: 0.3
      noise_hits:
      - 0.5
      - 10.0
      hot_share: 0.3
      hot_hits:
      - 0.5
      - 3.5
      spark_share: 0.005
      spark_radius:
      - 4.0
      - 20.0
  sample_format: attpcroot
  views:
    _target_: recolab.tpc.data.augmentation.Augmentation
    mirror: true
    rotate: false
    shift: 2.0
    gain: 1.2
    z_scale: 1.1
    dropped_share: 0.04
    split_share: 0.05
    noise_hits: 1
    hot_share: 0.3
  validation_share: 0.1
  test_share: 0.2
  batch_size: 8
  sampler:
    _target_: recolab.runs.training.sampling.EpochSampler
    _partial_: true
    seed: 0
    balanced: true
  seed: 0
model:
  _target_: recolab.tpc.networks.resnet.ResNet
  engine: builtin
  stem_width: 4
  widths:
  - 4
  - 4
  - 4
  - 4
  depths:
  - 1
  - 1
  - 1
  - 1
  dropout: 0.2
  confidence: 0.75
  inputs:
    kind: centred
    voxel: 1.0
    log_charge: false
    anchor: central
optimizer:
  _target_: torch.optim.Adam
  _partial_: true
  lr: 0.02
  weight_decay: 0.0001
  fused: true
scheduler:
  _target_: torch.optim.lr_scheduler.CosineAnnealingLR
  _partial_: true
  T_max: 6
sampler:
  _target_: recolab.runs.training.sampling.EpochSampler
  _partial_: true
  seed: 0
  balanced: true
trainer:
  _target_: pytorch_lightning.Trainer
  _partial_: true
  max_epochs: 6
  gradient_clip_val: 1.0
  accelerator: auto
  devices: 1
  num_nodes: 1
  strategy: auto
  precision: 32-true
  num_sanity_val_steps: 0
  log_every_n_steps: 10
  enable_model_summary: false
  enable_progress_bar: false
logger:
  _target_: recolab.runs.reporting.loggers.Wandb
  mode: offline
  project: recolab
  entity: null
  group: null
  tags: []
dashboard:
  _target_: recolab.runs.reporting.dashboard.Dashboard
  _convert_: all
  title: TPC encoders
  scores:
  - test/accuracy
  - test/f1
  - probe/gadget2/trained/accuracy
  - probe/gadget2/random/accuracy
  - probe/gadget2/summary/accuracy
  - probe/attpc/trained/accuracy
  - probe/attpc/random/accuracy
  - probe/attpc/summary/accuracy
  curves:
  - train/loss
  - val/loss
  - val/accuracy
  figures:
  - range_energy
  - test_confusion
  - probe_gadget2_pca
  - probe_gadget2_labels
  - probe_attpc_labels
  tables:
  - probe_gadget2
  - probe_attpc
