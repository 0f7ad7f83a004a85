"""Random changes to training events that leave their physics as it is."""

import math
from dataclasses import dataclass, replace

import torch

from recolab.tpc.data.events import Events


@dataclass(frozen=True)
class Augmentation:
    """Random changes to events. Each event draws its own, and the defaults change nothing.

    Attributes:
        shift: The largest shift along each axis, in mm.
        mirror: Whether x and y may be swapped, and each axis mirrored: 16 symmetries in all.
        rotate: Whether events are turned about the z axis, by any angle.
        gain: The largest factor, up or down, on the charges.
        z_scale: The largest factor, up or down, on z.
        dropped_share: The largest share of an event's hits that is dropped, as by dead pads.
        split_share: The share of events in which each hit gets a copy about 1 mm away in z.
        noise_hits: Twice the mean number of faint noise hits that an event gets.
        hot_share: The share of events that get one to three stray hits near saturation.
        clipped_share: The share of events that saturate early, as a higher gain makes them.
    """

    shift: float = 0.0
    mirror: bool = False
    rotate: bool = False
    gain: float = 1.0
    z_scale: float = 1.0
    dropped_share: float = 0.0
    split_share: float = 0.0
    noise_hits: int = 0
    hot_share: float = 0.0
    clipped_share: float = 0.0

    def __call__(
        self, points: torch.Tensor, lengths: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Change a batch of events, with PyTorch's random numbers and on the batch's own device.

        Args:
            points: (hits, 4) x, y, z in mm and charge, event after event.
            lengths: (events,) each event's number of hits.

        Returns:
            New `points` and `lengths`. The number of hits may differ.
        """
        events = torch.repeat_interleave(lengths, output_size=len(points))
        if self.dropped_share or self.split_share or self.noise_hits:
            points, events = self._other_hits(points, events, len(lengths))

        if self.hot_share and len(points):
            points, events = self._with_hot_hits(points, events, len(lengths))

        def uniform(columns: int = 1) -> torch.Tensor:
            """Draw numbers in (-1, 1) for each event, and give each hit those of its event."""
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
            ceiling = charge.max() * (0.7 + 0.3 * uniform()).where(is_clipped, 1)
            charge = charge.minimum(ceiling)
        positions = positions + self.shift * uniform(3)
        charge = charge * self.gain ** uniform()
        return torch.cat([positions, charge], dim=1), events.bincount(minlength=len(lengths))

    def of_events(self, events: Events, seed: int) -> Events:
        """Return a changed copy of each event, which `seed` fixes.

        PyTorch's own random numbers are left as they were.
        """
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            points, lengths = self(*map(torch.from_numpy, (events.points, events.lengths)))
        return replace(events, points=points.numpy(), lengths=lengths.numpy())

    def _with_hot_hits(
        self, points: torch.Tensor, events: torch.Tensor, count: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Add stray hits near the batch's highest charge, and return all hits with their events."""
        device, sizes = points.device, events.bincount(minlength=count)
        chosen = (torch.rand(count, device=device) < self.hot_share) & (sizes > 0)
        owners = torch.repeat_interleave(chosen * torch.randint(1, 4, (count,), device=device))
        # Each lies on a mix of the batch's x and y, and from its event's own z to far from there.
        hot = points.gather(0, torch.randint(len(points), (len(owners), 4), device=device))
        reach = 300 ** torch.rand(len(owners), device=device)  # mm
        hot[:, 2] = points[sizes.cumsum(0)[owners] - 1, 2] + reach * torch.randn_like(reach)
        hot[:, 3] = points[:, 3].max() * (1.1 - 0.3 * torch.rand_like(reach)).clamp(max=1)
        events, order = torch.cat([events, owners]).sort(stable=True)
        return torch.cat([points, hot])[order], events

    def _other_hits(
        self, points: torch.Tensor, events: torch.Tensor, count: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Drop, split and add hits, and return all hits with their events."""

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
        faintest = points.new_full((count,), torch.inf)
        faintest = faintest.scatter_reduce(0, events, points[:, 3], "amin")
        noise[:, 3] = faintest[owners] * (1 + chance(len(owners)))

        events, order = torch.cat([events[kept], events[split], owners]).sort(stable=True)
        return torch.cat([points[kept], halves, noise])[order], events
