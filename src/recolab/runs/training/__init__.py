"""Running a training: its order of examples, checkpoints, resuming and several processes."""
