_target_: recolab.runs.training.muon.Muon
_partial_: true
lr: 1.0e-3 # the learning rate at the start, on AdamW's scale
weight_decay: 1.0e-2 # pulls the weights towards zero
fused: true # one pass over all biases and norms, which is faster
