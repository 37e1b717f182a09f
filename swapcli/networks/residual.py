"""The pieces that the small U-Nets share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(1, width)
        self.first, self.second = nn.Conv2d(width, width, 3, padding=1), nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + 0.3 * self.second(F.silu(self.first(self.norm(x))))


def doubling(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, 4 * outputs, 1), nn.PixelShuffle(2))


class Eraser(nn.Module):
    """A U-Net that says how much to erase of a picture, and what to add. Each pixel knows its place."""

    def __init__(self, channels: int, size: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.stem = nn.Conv2d(channels, widths[0], 4, 2, 1)
        self.place = nn.Parameter(torch.zeros(1, widths[0], size // 2, size // 2))
        self.down = nn.ModuleList(nn.Sequential(nn.Conv2d(i, o, 2, 2), Block(o)) for i, o in pairwise(widths))
        self.trunk = Block(widths[-1])
        self.up = nn.ModuleList(doubling(i, o) for i, o in pairwise(widths[::-1]))
        self.late = nn.ModuleList(Block(width) for width in widths[-2::-1])
        self.head = doubling(widths[0], 4)

    def erased_and_added(self, *maps: Tensor) -> tuple[Tensor, ...]:
        """(B, 1, size, size) and (B, 3, size, size)."""
        x = self.stem(torch.cat(maps, 1).contiguous(memory_format=torch.channels_last))
        x, skips = F.silu(x + self.place.to(x.dtype)), []
        for down in self.down:
            skips.append(x)
            x = down(x)
        x = self.trunk(x)
        for up, block in zip(self.up, self.late, strict=True):
            x = block(skips.pop() + up(x))
        return self.head(F.silu(x)).float().split((1, 3), 1)
