"""The U-Net that the parser, the optician and the spotter share."""

from collections.abc import Sequence
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn


def unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Segmenter(nn.Module):
    """RGB in [0, 1] to a logit for each class. `widths` start at half the size; `middle` is where the face lies."""

    def __init__(self, widths: Sequence[int], classes: int, middle: tuple[slice, slice]) -> None:
        super().__init__()
        self.middle = middle
        self.stem = nn.Sequential(unit(3, widths[0], 4, 2), unit(widths[0], widths[0]))
        self.down = nn.ModuleList(
            nn.Sequential(unit(fine, coarse, 3, 2), Residual(unit(coarse, coarse), unit(coarse, coarse)))
            for fine, coarse in pairwise(widths)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(unit(width, width if width > widths[0] else 24) for width in widths[:-1])
        self.head = nn.Sequential(nn.Conv2d(24, 4 * classes, 1), nn.PixelShuffle(2))

    def forward(self, image: Tensor) -> Tensor:
        # Footage is often flat and dim, so every face is brought to one exposure and contrast.
        centre = image[..., *self.middle]
        mean = centre.mean((1, 2, 3), keepdim=True)
        contrast = (centre - centre.mean((2, 3), keepdim=True)).abs().mean((1, 2, 3), keepdim=True)
        skips = [self.stem((image - mean) * (0.27 / (contrast + 0.03)) + 0.1)]
        for down in self.down:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for narrow, up, skip in reversed(list(zip(self.narrow, self.up, skips, strict=True))):
            x = up(skip + F.interpolate(narrow(x), scale_factor=2.0, mode="bilinear"))
        return self.head(x)
