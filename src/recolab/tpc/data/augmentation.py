"""Random changes to training events that leave their physics as it is."""

import math
from dataclasses import dataclass

import torch
from torch.nn import functional

from recolab.tpc.data.events import Events


@dataclass(frozen=True)
class Augmentation:
    """Data augmentation, drawn separately for each event. The defaults change nothing.

    Attributes:
        shift: The largest shift along each axis, in mm.
        mirror: Whether x and y are swapped at random, and the sign of each of x, y and z is flipped
            at random.
        rotate: Whether events are turned about the z axis, by any angle.
        gain: An event's charges are multiplied by a factor between 1 / `gain` and `gain`.
        z_scale: An event's z is multiplied by a factor between 1 / `z_scale` and `z_scale`.
        dropped_share: Each event loses a random fraction of its hits, between 0 and this.
        split_share: The share of events in which each hit gets a copy about 1 mm away in z.
        noise_hits: Faint noise hits are added, on average half this number for each event. An event
            with more hits gets more of them.
        hot_share: The share of events that get one to three stray hits, with charges near the
            highest in the batch.
        clipped_share: The share of events that saturate early: their charges are capped at 40% to
            100% of the highest in the batch.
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
        """Return a randomly changed copy of a batch, on the batch's device.

        The random numbers come from PyTorch's global generator.

        Args:
            points: (hits, 4) x, y, z in mm and charge, event after event. Any further columns, such
                as each hit's true track, stay with their hits, and are -1 for added noise.
            lengths: (events,) each event's number of hits.

        Returns:
            New `points` and `lengths`, with the events in the same order. The number of hits may
            differ.
        """
        events = torch.repeat_interleave(lengths, output_size=len(points))
        if self.dropped_share or self.split_share or self.noise_hits:
            points, events = self._other_hits(points, events, len(lengths))

        if self.hot_share and len(points):
            points, events = self._with_hot_hits(points, events, len(lengths))

        def uniform(columns: int = 1) -> torch.Tensor:
            """Draw numbers in (-1, 1) for each event, and give each hit those of its event."""
            return (2 * torch.rand(len(lengths), columns, device=points.device) - 1)[events]

        x, y, z, charge = points[:, :4].split(1, dim=1)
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
        changed = torch.cat([positions, charge, points[:, 4:]], dim=1)
        return changed, events.bincount(minlength=len(lengths))

    def of_events(self, events: Events, seed: int) -> Events:
        """Return `Events` with one randomly changed copy of each event, in the same order.

        The same `events` and `seed` give the same result. PyTorch's global generator is left as it
        was.
        """
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            points, lengths = self(*map(torch.from_numpy, (events.points, events.lengths)))
        return events.with_hits(points.numpy(), lengths.numpy())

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
        return torch.cat([points, _as_wide_as(points, hot)])[order], events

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
        return torch.cat([points[kept], halves, _as_wide_as(points, noise)])[order], events


def _as_wide_as(points: torch.Tensor, added: torch.Tensor) -> torch.Tensor:
    """Give added hits the further columns that `points` has, filled with -1."""
    return functional.pad(added, (0, points.shape[1] - added.shape[1]), value=-1)
