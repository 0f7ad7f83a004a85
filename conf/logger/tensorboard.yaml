_target_: pytorch_lightning.loggers.TensorBoardLogger
_partial_: true
name: tensorboard # its folder in the run folder
version: "" # one folder, so that a resumed run's curves join
default_hp_metric: false # true adds TensorBoard's placeholder metric
