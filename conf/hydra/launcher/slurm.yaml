# hydra/launcher=slurm. A job that runs out of time is queued again, and goes on from its last epoch.
defaults:
  - submitit_slurm
  - _self_

partition: null
timeout_min: 120
cpus_per_task: 4
mem_gb: 8
gpus_per_node: null
array_parallelism: 32
max_num_timeout: 3
