"""The inventor: the kinds of face there are, and the fine detail that the face model's smooth textures lack."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.networks.faceswapper import COMPACT_CODE
from swapcli.networks.residual import Eraser

SIZE = 160  # in the atlas
KINDS, AXES = 24, 48
CODES = COMPACT_CODE[1:]  # a person's shape, texture and skin tone


class Inventor(Eraser):
    def __init__(self) -> None:
        super().__init__(5, SIZE, (24, 40, 64, 96))
        self.means = nn.Buffer(torch.zeros(KINDS, sum(CODES)))
        self.axes = nn.Buffer(torch.zeros(KINDS, AXES, sum(CODES)))  # along which the people of one kind differ

    def forward(self, texture: Tensor, irises: Tensor, noise: Tensor) -> Tensor:
        """What to add to a texture (B, 3, 160, 160). The other two have one channel."""
        grain, added = self.erased_and_added(texture, irises, noise)
        return F.avg_pool2d(F.pad(0.4 * added + 0.1 * grain * noise, (0, 1, 0, 1)), 2, 1)  # or it is a chequerboard
