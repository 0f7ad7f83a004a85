_target_: torch.optim.Adam
_partial_: true
lr: 5.0e-4 # the learning rate at the start
weight_decay: 1.0e-4 # pulls the weights towards zero
fused: true # one pass over all weights, which is faster
