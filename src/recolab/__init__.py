"""Machine learning for particle reconstruction."""

import os

# Both libraries read these on import, and both report to their makers unless told not to.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
