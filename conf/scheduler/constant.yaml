_target_: torch.optim.lr_scheduler.ConstantLR
_partial_: true
factor: 1.0 # of the learning rate, in the first five epochs
