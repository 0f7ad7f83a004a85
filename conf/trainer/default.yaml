# Any other argument of Lightning's Trainer can be added, as in +trainer.check_val_every_n_epoch=2.
_target_: pytorch_lightning.Trainer
_partial_: true
max_epochs: 15 # passes over the training data
gradient_clip_val: 1.0 # the largest norm of a step's gradient; null does not clip
accelerator: auto # cpu or gpu; auto takes a CUDA GPU if there is one
devices: 1 # on each machine; more train with DDP, each on batches of data.batch_size
num_nodes: 1 # machines, under srun; torchrun says so itself
strategy: auto # Lightning's; auto is DDP where there are several processes
precision: 32-true # or bf16-mixed, with optimizer.fused=false
num_sanity_val_steps: 0 # validation batches that run before training
log_every_n_steps: 10 # for metrics that are logged by step
enable_model_summary: false # true prints the layers
enable_progress_bar: true # false hides all bars
