"""The retoucher: a second look at a compact generator's swap, which amends that generator's correction."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.networks.residual import Block, doubling

CLUES = 18  # channels; `clues_of` lists them
_WIDTHS = (32, 64, 128)


class Retoucher(nn.Module):
    """A U-Net. It has no fine shading of its own, because what a recogniser asks for there looks like dirt."""

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = _WIDTHS
        self.down = nn.ModuleList(nn.Conv2d(i, o, 4, 2, 1) for i, o in pairwise((CLUES + 6, *_WIDTHS)))
        self.early, self.late, self.last = Block(middle), Block(middle), Block(fine)
        self.trunk = nn.Sequential(*(Block(coarse) for _ in range(3)))
        self.overall = nn.Sequential(nn.Linear(coarse, coarse), nn.SiLU(), nn.Linear(coarse, coarse))
        self.up = nn.ModuleList(doubling(i, o) for i, o in pairwise(_WIDTHS[::-1]))
        self.head = nn.Conv2d(fine, 5, 3, padding=1)

    def forward(self, clues: Tensor, draft: Tensor) -> Tensor:
        """Amend `draft`, a generator's output (B, 6, 96, 96)."""
        fine = F.silu(self.down[0](torch.cat([clues, draft.tanh()], 1)))
        middle = self.early(self.down[1](fine))
        x = self.trunk(self.down[2](middle))
        x = self.late(middle + self.up[0](x + self.overall(x.mean((2, 3)))[..., None, None]))
        x = self.head(F.silu(self.last(fine + self.up[1](x)))).float()
        flow_and_gate, fade = F.interpolate(x[:, :4], scale_factor=2, mode="bilinear").split((3, 1), 1)
        bright = F.interpolate(F.avg_pool2d(x[:, 4:], 4), scale_factor=8, mode="bicubic")
        exposure = draft[:, 3:] * (fade + 3).sigmoid() + 0.3 * bright
        return torch.cat([draft[:, :3] + 0.3 * flow_and_gate, exposure], 1)
