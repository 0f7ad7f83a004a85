_target_: torch.optim.AdamW
_partial_: true
lr: 1.0e-3 # the learning rate at the start
weight_decay: 1.0e-2 # pulls the weights towards zero
fused: true # one pass over all weights, which is faster
