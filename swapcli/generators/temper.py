"""Holding back a source whose mesh fits it badly, as in a profile or a scream. No real face has its shape code."""

from typing import NamedTuple

from torch import Tensor

from swapcli.generators.imaging import ramp

# Mean squares of the shape code. Half of all photos are under 0.8, and one in twenty is over 2.3.
_UNUSUAL, _DOUBTFUL, _WRONG = 1.5, 2, 5


class Tempered(NamedTuple):
    shape: Tensor
    texture: Tensor
    trust: Tensor  # (B, 1, 1, 1): what the photo's own pixels are still worth


def tempered(shape: Tensor, texture: Tensor) -> Tempered:
    """From the face model's codes (B, K) for a photo."""
    oddness = shape.square().mean(1, keepdim=True)
    doubt = ramp(oddness, _DOUBTFUL, _WRONG)
    shape = shape * (_UNUSUAL / oddness.clamp_min(_UNUSUAL))
    return Tempered(shape, texture * (1 - 0.4 * doubt), 1 - 0.9 * doubt[..., None, None])
