"""Small operations on batches of square maps (B, C, H, W). Lengths are in crop coordinates: a map is 2 wide."""

from collections.abc import Callable
from functools import cache

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.resample import plain

_BLACK, _WHITE = -0.04, 1.15  # beyond the real ends, so that noise at those does not dominate


def to_exposure(colour: Tensor) -> Tensor:
    """Undo a camera's S-curve, roughly. Light adds in this space, and brightening rolls off instead of clipping."""
    return (colour - _BLACK).div_(_WHITE - colour).log_()


def to_colour(exposure: Tensor) -> Tensor:
    return (exposure.sigmoid() * (_WHITE - _BLACK)).add_(_BLACK)


def exposure_slope(colour: Tensor) -> Tensor:
    """About how much a colour changes for a unit of exposure."""
    return (colour - _BLACK) * (_WHITE - colour)


def centres(size: int, device: torch.device) -> Tensor:
    return (torch.arange(size, device=device) * 2 + 1) / size - 1


def constant[**Given, Made](make: Callable[Given, Made]) -> Callable[Given, Made]:
    """Cache tensors that may be made in inference mode, and have gradients pass through them later."""
    return cache(torch.inference_mode(False)(make))  # type: ignore[return-value]


@constant
def pixel_grid(size: int, device: torch.device) -> Tensor:
    """(1, 2, size, size): each pixel's own x and y."""
    return torch.stack(torch.meshgrid(centres(size, device), centres(size, device), indexing="xy"))[None]


@constant
def _gaussian(size: int, sigma: float, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The blur as a matrix; and as a filter's taps, with the gain that makes up for those that fall off the map."""
    distance = (centres(size, device)[:, None] - centres(size, device)) / sigma
    weights = torch.exp(-distance.square() / 2) * (distance.abs() < 4.001)  # denormal tails are slow to multiply
    total, middle = weights.sum(1, keepdim=True), weights[size // 2]
    return weights / total, middle[middle > 0], 1 / (total * total.T)


def blur(maps: Tensor, sigma: float) -> Tensor:
    """Gaussian blur. For small maps two matrix products are the fastest way, unless it is narrow."""
    size = maps.shape[-1]
    matrix, taps, gain = _gaussian(size, sigma, maps.device)
    if len(taps) > size // 6 or not plain(maps):
        return matrix @ maps @ matrix.T
    apart = F.pad(maps, (0, 0, 0, len(taps) // 2))  # so that all of them can be filtered as one tall picture
    tall = cv2.sepFilter2D(
        apart.reshape(-1, size).numpy(), -1, taps.numpy(), taps.numpy(), borderType=cv2.BORDER_CONSTANT
    )
    return torch.from_numpy(tall).view_as(apart)[..., :size, :] * gain


def spread(maps: Tensor, weight: Tensor, sigma: float, prior: Tensor | float = 0, doubt: float = 0.02) -> Tensor:
    """Blur what `weight` trusts. Where nothing trusted is near, the result tends to `prior`."""
    blurred = blur(torch.cat([maps * weight, weight], 1), sigma)
    return (blurred[:, :-1] + prior * doubt) / (blurred[:, -1:] + doubt)


def average(maps: Tensor, weight: Tensor) -> Tensor:
    return (maps * weight).sum((2, 3), keepdim=True) / (weight.sum((2, 3), keepdim=True) + 1e-3)


def ramp(values: Tensor, start: float, end: float) -> Tensor:
    """0 at `start`, rising smoothly to 1 at `end`."""
    t = (values - start).mul_(1 / (end - start)).clamp_(0, 1)
    return (t * -2).add_(3).mul_(t).mul_(t)


def hinge(values: Tensor, width: float) -> Tensor:
    """ReLU, rounded within `width` of its corner. Several times as fast as softplus."""
    bend = (values + width).clamp_(0, 2 * width)
    return (values - width).relu_().addcmul(bend, bend, value=0.25 / width)


def brightness_of(picture: Tensor) -> Tensor:
    return grey(to_exposure(picture.clamp(0, 1)))


def grey(colour: Tensor) -> Tensor:
    red, green, blue = colour.split(1, 1)  # twice as fast as `mean`
    return (red + green).add_(blue).mul_(1 / 3)
