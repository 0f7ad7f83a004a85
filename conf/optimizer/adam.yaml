_target_: torch.optim.Adam
_partial_: true
lr: 5.0e-4
weight_decay: 1.0e-4
fused: true
