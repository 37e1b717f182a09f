"""The restorer: from one photo of a person in the atlas, how they look in their other photos."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.networks.residual import Block, doubling

SIZE = 128
_WIDTHS = (32, 64, 96, 128)


class Restorer(nn.Module):
    """A U-Net. Each pixel also sees its mirror image, and knows which part of the face it is."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(6, _WIDTHS[0], 4, 2, 1)
        self.place = nn.Parameter(torch.zeros(1, _WIDTHS[0], SIZE // 2, SIZE // 2))
        self.down = nn.ModuleList(nn.Sequential(nn.Conv2d(i, o, 2, 2), Block(o)) for i, o in pairwise(_WIDTHS))
        self.trunk = Block(_WIDTHS[-1])
        self.up = nn.ModuleList(doubling(i, o) for i, o in pairwise(_WIDTHS[::-1]))
        self.late = nn.ModuleList(Block(width) for width in _WIDTHS[-2::-1])
        self.head = doubling(_WIDTHS[0], 4)

    def forward(self, texture: Tensor) -> Tensor:
        """The change that takes a texture (B, 3, 128, 128) there."""
        x = self.stem(torch.cat([texture, texture.flip(3)], 1).contiguous(memory_format=torch.channels_last))
        x, skips = F.silu(x + self.place.to(x.dtype)), []
        for down in self.down:
            skips.append(x)
            x = down(x)
        x = self.trunk(x)
        for up, block in zip(self.up, self.late, strict=True):
            x = block(skips.pop() + up(x))
        erased, added = self.head(F.silu(x)).float().split((1, 3), 1)
        return added - erased.sigmoid() * texture
