"""Random changes to training events that leave their class as it is."""

from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Augmentation:
    shift: float = 0.0  # mm, at most, along each axis
    mirror: bool = False  # the 16 symmetries of a square pad plane and of the drift direction

    def __call__(self, points: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        def uniform(columns: int) -> torch.Tensor:
            """In (-1, 1), and the same for all hits of an event."""
            draws = 2 * torch.rand(len(lengths), columns, device=points.device) - 1
            return draws.repeat_interleave(lengths, dim=0)

        positions, charge = points.split([3, 1], dim=1)
        if self.mirror:
            positions = torch.where(uniform(1) > 0, positions[:, [1, 0, 2]], positions)
            positions = positions * torch.ones_like(positions).copysign(uniform(3))
        return torch.cat([positions + self.shift * uniform(3), charge], dim=1)
