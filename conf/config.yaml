# `--help` shows the comment at the end of a setting's line.
defaults:
  - _self_
  - data: ???
  - model: ???
  - optimizer: adam
  - scheduler: cosine
  - sampler: balanced
  - trainer: default
  - callbacks: []
  - evaluator: []
  - logger: wandb
  - experiment: tpc

command: ???
name: ${hydra:runtime.choices.experiment}
seed: 0 # of the weights, the split, the order of examples and the evaluators
checkpoint: null # a training's folder, a file, or a shipped model's name
precision: float32 # of inference; int8 rounds a TPC network's convolutions, and is faster on a CPU
resume: null # a run folder to go on with
monitor: val/loss # the validation metric that chooses the best epoch
monitor_mode: auto # min or max; auto goes by the metric's name
checkpoint_minutes: 10 # how often last.ckpt is saved within an epoch
runs: null # a sweep's folder, or a glob of run folders
metrics: null # patterns such as [test/*]; null takes the dashboard's scores
objective: null # the metric that is returned to a sweeper

# An experiment fills these in; recolab.runs.contracts says what each part must offer.
field: ??? # experiments of one field can open each other's checkpoints
datamodule: null # the LightningDataModule over the source that `data` builds
task: null
predictor: null
exporter: null # null writes no ONNX file
simulator: null
importer: null # opens a checkpoint= that another program wrote
adapter: null # lets a training start from a checkpoint
shipped_checkpoint: null # the shipped model that serves when no checkpoint= is given
start_from_shipped: never # whether training starts from it; or with_files, if_same_size or always
idle: {} # rules for when a setting has no effect; recolab.cli.idle describes them

hydra:
  output_subdir: null # config.yaml is written once the folder is known to be free
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S-%f}_${command}_${hydra.runtime.choices.experiment}
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S-%f}_sweep
  job:
    name: recolab
    chdir: false
  job_logging:
    formatters:
      simple:
        format: "%(asctime)s %(message)s"
        datefmt: "%H:%M:%S"
    handlers:
      console:
        class: recolab.progress.LogAboveBars
      file:
        delay: true
    root:
      level: WARNING
    loggers:
      recolab:
        level: INFO
