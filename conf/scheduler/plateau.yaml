_target_: torch.optim.lr_scheduler.ReduceLROnPlateau
_partial_: true
mode: ${direction:${monitor},${monitor_mode}}
factor: 0.3 # by which the learning rate falls
patience: 2 # validations without a better monitor before it does
