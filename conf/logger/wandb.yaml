_target_: recolab.runs.reporting.loggers.Wandb
mode: offline # online needs `wandb login`; disabled writes no run
project: recolab # in W&B
entity: null # the team or user that owns the project
group: null # null gives a sweep's jobs the name of its folder
tags: [] # of the W&B run
