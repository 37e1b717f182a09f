"""The inventor: the kinds of face there are, and the fine detail that the face model's smooth textures lack."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.networks.faceswapper import COMPACT_CODE, EMBEDDING, FEATURES
from swapcli.networks.residual import Eraser

SIZE = 160  # in the atlas
KINDS, AXES = 24, 48
CODES = COMPACT_CODE[1:]  # a person's shape, texture and skin tone


def _keep_usual(inventor: nn.Module, saved: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Files from before 0.16 lack it. A training run has fitted its own by then."""
    saved.setdefault(f"{prefix}usual", inventor.get_buffer("usual"))


class Inventor(Eraser):
    def __init__(self) -> None:
        super().__init__(5, SIZE, (24, 40, 64, 96))
        self.means = nn.Buffer(torch.zeros(KINDS, sum(CODES)))
        self.axes = nn.Buffer(torch.zeros(KINDS, AXES, sum(CODES)))  # along which the people of one kind differ
        # From the encoder's description of one photo, and a 1, to the mean codes of that person's photos.
        self.usual = nn.Buffer(torch.zeros(EMBEDDING + FEATURES + 1, sum(CODES)))
        self.register_load_state_dict_pre_hook(_keep_usual)

    def forward(self, texture: Tensor, irises: Tensor, noise: Tensor) -> Tensor:
        """What to add to a texture (B, 3, 160, 160). The other two have one channel."""
        grain, added = self.erased_and_added(texture, irises, noise)
        return F.avg_pool2d(F.pad(0.4 * added + 0.1 * grain * noise, (0, 1, 0, 1)), 2, 1)  # or it is a chequerboard
