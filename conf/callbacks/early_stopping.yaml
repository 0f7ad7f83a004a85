early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: ${monitor}
  mode: ${direction:${monitor},${monitor_mode}}
  patience: 3 # validations without a better monitor, after which training stops
  min_delta: 0.0 # the least change that counts as better
