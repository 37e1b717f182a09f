"""A small U-Net that says what each pixel of an aligned crop shows."""

from enum import IntEnum
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

SIZE = 128
WIDTHS = (16, 32, 64, 96, 128)  # at 64, 32, 16, 8 and 4 pixels


class Part(IntEnum):
    BACKGROUND = 0
    SKIN = 1
    NOSE = 2
    LENS = 3  # the face behind clear glasses
    EYE = 4
    BROW = 5
    MOUTH = 6
    LIPS = 7
    HAIR = 8
    BODY = 9  # ears and neck
    COVER = 10  # frames, dark glasses, hats, hands, objects


FACE = slice(Part.SKIN, Part.LIPS + 1)


def unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Parser(nn.Module):
    """RGB (B, 3, 128, 128) in [0, 1] to a logit for each `Part` (B, 11, 128, 128)."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(unit(3, WIDTHS[0], 4, 2), unit(WIDTHS[0], WIDTHS[0]))
        self.down = nn.ModuleList(
            nn.Sequential(unit(fine, coarse, 3, 2), Residual(unit(coarse, coarse), unit(coarse, coarse)))
            for fine, coarse in pairwise(WIDTHS)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(WIDTHS))
        self.up = nn.ModuleList(unit(width, width if width > WIDTHS[0] else 24) for width in WIDTHS[:-1])
        self.head = nn.Sequential(nn.Conv2d(24, 4 * len(Part), 1), nn.PixelShuffle(2))

    def forward(self, image: Tensor) -> Tensor:
        # Footage is often flat and dim, so every face is brought to one exposure and contrast.
        centre = image[..., 48:112, 36:92]
        mean = centre.mean((1, 2, 3), keepdim=True)
        contrast = (centre - centre.mean((2, 3), keepdim=True)).abs().mean((1, 2, 3), keepdim=True)
        skips = [self.stem((image - mean) * (0.27 / (contrast + 0.03)) + 0.1)]
        for down in self.down:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for narrow, up, skip in reversed(list(zip(self.narrow, self.up, skips, strict=True))):
            x = up(skip + F.interpolate(narrow(x), scale_factor=2.0, mode="bilinear"))
        return self.head(x)
