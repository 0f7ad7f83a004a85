"""A part for a sweep's jobs to run, in their own processes."""

import torch

from recolab.runs.results import Results


def threads_and_events(data, folder):
    return Results("Job", metrics={"threads": torch.get_num_threads(), "events": len(data.events)})
