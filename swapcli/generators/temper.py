"""Holding back a face whose mesh fits it badly, as in a profile or a scream. No real face has its shape code."""

from typing import NamedTuple

from torch import Tensor

from swapcli.generators.imaging import ramp

# Mean squares of the shape code. Half of all photos are under 0.8, and one in twenty is over 2.3.
_UNUSUAL, _DOUBTFUL, _WRONG = 1.5, 2, 5


class Tempered(NamedTuple):
    shape: Tensor
    texture: Tensor
    trust: Tensor  # (B, 1, 1, 1): what the photo's own pixels are still worth


def _oddness(shape: Tensor) -> Tensor:
    return shape.square().mean(1, keepdim=True)


def plausible(shape: Tensor) -> Tensor:
    """As much of a shape code (B, K) as can be the person's own."""
    return shape * (_UNUSUAL / _oddness(shape).clamp_min(_UNUSUAL))


def tempered(shape: Tensor, texture: Tensor) -> Tempered:
    """From the face model's codes (B, K) for a photo."""
    doubt = ramp(_oddness(shape), _DOUBTFUL, _WRONG)
    return Tempered(plausible(shape), texture * (1 - 0.4 * doubt), 1 - 0.9 * doubt[..., None, None])
