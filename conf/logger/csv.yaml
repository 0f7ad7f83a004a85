# Any Lightning logger goes like this one: recolab gives it the run folder as save_dir.
_target_: pytorch_lightning.loggers.CSVLogger
_partial_: true
name: csv # its folder in the run folder
