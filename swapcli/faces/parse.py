"""What each pixel of an aligned crop shows."""

import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.networks.parser import SIZE, Parser
from swapcli.runtime import Engine
from swapcli.weights.store import open_weights, shipped


def resized(images: Tensor, size: int) -> Tensor:
    """(B, C, H, W) at another size, without aliasing."""
    side = images.shape[-1]
    if side == size:
        return images
    if side % size == 0:
        return F.avg_pool2d(images, side // size)
    return F.interpolate(images, (size, size), mode="bilinear", antialias=side > size)


class FaceParser:
    def __init__(self, device: torch.device, weights: str | None = None) -> None:
        found = open_weights(weights, "parser") if weights else shipped("parser")
        self.engine = Engine(found.sha256, lambda: found.load_into(Parser()), device)

    def __call__(self, crops: Tensor) -> Tensor:
        """Crops (B, 3, S, S) in [0, 1] to the chance of each `Part`, (B, 11, 128, 128)."""
        return self.engine(resized(crops, SIZE))[0].softmax(1)
