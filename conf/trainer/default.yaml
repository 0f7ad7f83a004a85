_target_: pytorch_lightning.Trainer
_partial_: true
max_epochs: 15
gradient_clip_val: 1.0
accelerator: auto
devices: 1 # more train with DDP, each on batches of data.batch_size
strategy: auto
precision: 32-true
num_sanity_val_steps: 0
log_every_n_steps: 10
enable_model_summary: false
enable_progress_bar: true
