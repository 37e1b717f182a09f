"""The witness: a recogniser in MobileFaceNet's layout (Chen et al. 2018), so that it can be taught block by block."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.networks.faceswapper import EMBEDDING

STAGES = ((64, 28, 4), (128, 14, 6), (128, 7, 2))  # width, side, and the number of residual blocks
FEATURE_WIDTHS = (128 * 7 * 7, 128 * 7 * 7, EMBEDDING)


class Inverted(nn.Module):
    """A residual block, unless it `halves` the map. ReLU needs more width than the original's PReLU, but is faster."""

    def __init__(self, inputs: int, hidden: int, outputs: int, halves: bool = False) -> None:
        super().__init__()
        self.halves = halves
        self.widen, self.narrow = nn.Conv2d(inputs, hidden, 1), nn.Conv2d(hidden, outputs, 1)
        self.spatial = nn.Conv2d(hidden, hidden, 3, 1, 1, groups=hidden)
        # A strided depthwise convolution has no fast backward pass.
        thin = nn.MaxPool2d(1, 2) if halves else nn.Identity()
        self.path = self.widen, nn.ReLU(True), self.spatial, thin, nn.ReLU(True), self.narrow

    def forward(self, x: Tensor) -> Tensor:
        branch = x
        for layer in self.path:
            branch = layer(branch)
        return branch if self.halves else x + branch


class Witness(nn.Module):
    """Takes ArcFace crops (B, 3, 112, 112) in [-1, 1]."""

    def __init__(self) -> None:
        super().__init__()
        stem = nn.Conv2d(3, 48, 5, 2, 2), nn.ReLU(True), nn.Conv2d(48, 160, 3, 2, 1), nn.ReLU(True)
        entrances = (
            nn.Sequential(*stem, nn.Conv2d(160, 64, 1), Inverted(64, 128, 64)),
            Inverted(64, 448, 128, halves=True),
            Inverted(128, 896, 128, halves=True),
        )
        self.blocks = nn.ModuleList()
        for entrance, (width, _, count) in zip(entrances, STAGES, strict=True):
            self.blocks.append(entrance).extend(Inverted(width, 7 * width // 2, width) for _ in range(count))
        pooled = nn.Conv2d(128, 768, 1), nn.ReLU(True), nn.Conv2d(768, 768, 7, groups=768), nn.Flatten()
        self.blocks.append(nn.Sequential(*pooled, nn.Linear(768, EMBEDDING)))
        # Up to the last map at 14 px, the last at 7 px, and the embedding.
        self.legs = self.blocks[:-4], self.blocks[-4:-1], self.blocks[-1:]

    def forward(self, x: Tensor) -> Tensor:
        ends = []
        for leg in self.legs:
            for block in leg:
                x = block(x)
            ends.append(x)
        return features_of(*ends)


def features_of(middle: Tensor, late: Tensor, embedding: Tensor) -> Tensor:
    return torch.cat([F.avg_pool2d(middle, 2).flatten(1), late.flatten(1), embedding], 1)
