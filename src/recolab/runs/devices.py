"""Where a network computes."""

import torch

from recolab.errors import InputError


def choose_device(wanted: str | torch.device = "auto") -> torch.device:
    """Turn "auto", "cpu", "gpu", "cuda" or "cuda:N" into a device that exists here.

    "auto" is a CUDA GPU if there is one. Otherwise it is the CPU. Apple's MPS is never used, since
    it lacks the float64 that recolab needs.

    Raises:
        InputError: The name is none of these, or there is no such GPU.
    """
    name = str(wanted).replace("gpu", "cuda")
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdecimal():
        reason = " Apple's MPS has no float64, which recolab needs." if kind == "mps" else ""
        raise InputError(
            f"The device (trainer.accelerator) is auto, cpu or gpu, not '{wanted}'.{reason}"
        )
    if kind == "cuda" and int(index or 0) >= (count := torch.cuda.device_count()):
        raise InputError(
            f"The device (trainer.accelerator) is '{wanted}', and PyTorch finds {count or 'no'} "
            "CUDA GPU here. Choose auto or cpu, or install PyTorch with CUDA."
        )
    return torch.device(name)
