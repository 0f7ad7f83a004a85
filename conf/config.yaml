defaults:
  - _self_
  - data: ???
  - model: ???
  - optimizer: adam
  - scheduler: cosine
  - sampler: balanced
  - trainer: default
  - evaluator: []
  - logger: wandb
  - experiment: tpc

command: ???
name: ${hydra:runtime.choices.experiment}
seed: 0
checkpoint: null # a training's folder, or a file
resume: null # a run folder to go on with
runs: null # for compare: a sweep's folder, or a glob of run folders
metrics: null # for compare: patterns such as [test/*]; null takes the dashboard's scores
objective: null # the metric that is returned to a sweeper

# An experiment fills these in; docs/architecture.md gives their contracts.
field: ???
task: null
predictor: null
exporter: null
simulator: null
importer: null
adapter: null
shipped_checkpoint: null
start_from_shipped: never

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
    root:
      level: WARNING
    loggers:
      recolab:
        level: INFO
  help:
    template: |
      usage: recolab COMMAND [group=option ...] [setting=value ...] [-m] [--config-dir FOLDER]

      Groups and their options:

      $APP_CONFIG_GROUPS
      Settings:

      $CONFIG
