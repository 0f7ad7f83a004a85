command: train
name: jets_affinity
seed: 0
checkpoint: null
precision: float32
resume: null
monitor: val/loss
monitor_mode: auto
checkpoint_minutes: 10
runs: null
metrics: null
objective: val/loss
field: jets_affinity
task:
  _target_: recolab.jets.training.task.Rebuilding
  _partial_: true
  _convert_: all
  sharpness:
  - 8
  - 32
  steadiness: 0.06
  fidelity: 0.002
predictor: null
exporter: null
simulator: null
importer: null
adapter: null
shipped_checkpoint: null
start_from_shipped: never
data:
  _target_: recolab.jets.training.data.BosonData
  _convert_: all
  sampler:
    _target_: recolab.runs.training.sampling.EpochSampler
    _partial_: true
    seed: 0
    balanced: false
  seed: 0
  mixture:
    light:
      process: light_higgs
      share: 14
      boson:
      - 24
      - 75
      parent:
      - 2.4
      - 4.2
    heavy: null
    top: null
    boosted: null
  events: 50
  pythia: []
  validation_share: 0.04
  test_events: 1000
  batch_size: 12
  pileup_share: 0
  pileup:
  - 20
  - 170
  tower_share: 0.05
  min_particle_pt: 0.5
  max_eta: 2.5
  workers: 1
model:
  _target_: recolab.jets.training.network.Affinity
  hidden:
  - 32
  - 32
  without: []
optimizer:
  _target_: torch.optim.AdamW
  _partial_: true
  lr: 0.01
  weight_decay: 0.05
  fused: true
scheduler:
  _target_: torch.optim.lr_scheduler.CosineAnnealingLR
  _partial_: true
  T_max: 400
sampler:
  _target_: recolab.runs.training.sampling.EpochSampler
  _partial_: true
  seed: 0
  balanced: false
trainer:
  _target_: pytorch_lightning.Trainer
  _partial_: true
  max_epochs: 400
  gradient_clip_val: 1.0
  accelerator: auto
  devices: 1
  num_nodes: 1
  strategy: auto
  precision: 32-true
  num_sanity_val_steps: 0
  log_every_n_steps: 10
  enable_model_summary: false
  enable_progress_bar: true
  limit_train_batches: 90
logger: {}
dashboard:
  _target_: recolab.runs.reporting.dashboard.Dashboard
  _convert_: all
  title: Affinities for jets
  scores:
  - peaks/mean/lead
  - peaks/mean/scaled_lead
  curves:
  - train/loss
  - val/loss
  figures:
  - bosons
  tables:
  - window
  - scaled_window
evaluator:
  peaks: null
