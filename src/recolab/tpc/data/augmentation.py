"""Random changes to training events that leave their physics as it is."""

import math
from dataclasses import dataclass, replace

import torch

from recolab.tpc.data.events import Events


@dataclass(frozen=True)
class Augmentation:
    """Each event draws its own change, up to these limits. The defaults change nothing."""

    shift: float = 0.0  # mm, along each axis
    mirror: bool = False  # the 16 symmetries of a square pad plane and of the beam's direction
    rotate: bool = False  # about the z axis
    gain: float = 1.0  # a factor, up or down
    z_scale: float = 1.0  # likewise
    dropped_share: float = 0.0  # of the hits, as by dead pads
    split_share: float = 0.0  # of the events, whose pads give two hits for each one
    noise_hits: int = 0
    hot_share: float = 0.0  # of the events, which get up to three stray hits near saturation
    clipped_share: float = 0.0  # of the events, which saturate early, as a higher gain makes them

    def __call__(
        self, points: torch.Tensor, lengths: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        events = torch.repeat_interleave(lengths, output_size=len(points))
        if self.dropped_share or self.split_share or self.noise_hits:
            points, events = self._other_hits(points, events, len(lengths))

        if self.hot_share and len(points):
            points, events = self._with_hot_hits(points, events, len(lengths))

        def uniform(columns: int = 1) -> torch.Tensor:
            """In (-1, 1), and the same for all hits of an event."""
            return (2 * torch.rand(len(lengths), columns, device=points.device) - 1)[events]

        x, y, z, charge = points.split(1, dim=1)
        if self.rotate:
            angle = math.pi * uniform()
            x, y = x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()
        positions = torch.cat([x, y, z * self.z_scale ** uniform()], dim=1)
        if self.mirror:
            positions = torch.where(uniform() > 0, positions[:, [1, 0, 2]], positions)
            positions = positions * torch.ones_like(positions).copysign(uniform(3))
        if self.clipped_share and len(points):
            is_clipped = uniform() < 2 * self.clipped_share - 1
            charge = charge.minimum(charge.max() * (0.7 + 0.3 * uniform()).where(is_clipped, 1))
        changed = [positions + self.shift * uniform(3), charge * self.gain ** uniform()]
        return torch.cat(changed, dim=1), events.bincount(minlength=len(lengths))

    def of_events(self, events: Events, seed: int) -> Events:
        """One view of each, which leaves PyTorch's own random numbers alone."""
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            points, lengths = self(*map(torch.from_numpy, (events.points, events.lengths)))
        return replace(events, points=points.numpy(), lengths=lengths.numpy())

    def _with_hot_hits(
        self, points: torch.Tensor, events: torch.Tensor, count: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """On pads that the batch has fired, and from the event's own z to far from it."""
        device, sizes = points.device, events.bincount(minlength=count)
        chosen = (torch.rand(count, device=device) < self.hot_share) & (sizes > 0)
        owners = torch.repeat_interleave(chosen * torch.randint(1, 4, (count,), device=device))
        hot = points.gather(0, torch.randint(len(points), (len(owners), 4), device=device))
        reach = 300 ** torch.rand(len(owners), device=device)  # mm
        hot[:, 2] = points[sizes.cumsum(0)[owners] - 1, 2] + reach * torch.randn_like(reach)
        hot[:, 3] = points[:, 3].max() * (1.1 - 0.3 * torch.rand_like(reach)).clamp(max=1)
        events, order = torch.cat([events, owners]).sort(stable=True)
        return torch.cat([points, hot])[order], events

    def _other_hits(
        self, points: torch.Tensor, events: torch.Tensor, count: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Hits with some dropped, some split and some added; and the event of each."""

        def chance(size: int) -> torch.Tensor:
            return torch.rand(size, device=points.device)

        kept = chance(len(points)) >= self.dropped_share * chance(count)[events]
        split = kept & (chance(count) < self.split_share)[events]
        halves = points[split]
        halves[:, 2] += torch.randn_like(halves[:, 2])  # mm: about a time bucket

        # Noise mixes the coordinates of the batch's hits, so it fills whatever detector this is.
        owners = events[chance(len(points)) * len(points) < self.noise_hits * count / 2]
        donors = torch.randint(max(len(points), 1), (len(owners), 4), device=points.device)
        noise = points.gather(0, donors)
        faintest = points.new_full((count,), torch.inf).scatter_reduce(
            0, events, points[:, 3], "amin"
        )
        noise[:, 3] = faintest[owners] * (1 + chance(len(owners)))

        events, order = torch.cat([events[kept], events[split], owners]).sort(stable=True)
        return torch.cat([points[kept], halves, noise])[order], events
