"""Skin that is smoother than the rest of its picture looks like wax, so it is given the grain that it lacks."""

import numpy as np
import torch
from torch import Tensor

from swapcli.generators.atlas import Atlas
from swapcli.generators.detail import grain, unmarked_grain
from swapcli.generators.imaging import average, ramp, spread
from swapcli.generators.scene import Scene
from swapcli.generators.window import Window
from swapcli.resample import resized, sample

_GRID = 64
_COARSEST = 92  # a crop size. What shows even at that size is a feature, and not grain


def _plain_skin(scene: Scene, atlas: Atlas) -> Tensor:
    """(B, 1, 64, 64). Elsewhere the grain would hold the target's brows, lashes, nostrils and lips."""
    uv = resized(scene.uv, _GRID)
    across, down = uv[:, :1].abs(), uv[:, 1:]
    brows = ramp(across, 0.8, 0.7) * ramp(down, -0.78, -0.68) * ramp(down, -0.35, -0.45)
    nostrils = ramp(across, 0.32, 0.22) * ramp(down, -0.1, 0) * ramp(down, 0.35, 0.25)
    away = ramp(sample(atlas.depth("openings", _GRID), uv), -0.1, -0.2)
    return resized(scene.new_skin(atlas), _GRID) * away * (1 - brows) * (1 - nostrils)


def _scrambled(detail: Tensor, skin: Tensor) -> Tensor:
    """Noise that is as coarse and as strong as the skin's grain, with none of its pattern."""
    strengths = torch.fft.rfft2(detail * skin, norm="ortho").abs() / (skin.square().mean((2, 3), True) + 1e-6).sqrt()
    noise = detail.new_tensor(np.random.default_rng(0).standard_normal(detail.shape[2:]))
    return torch.fft.irfft2(strengths * torch.fft.rfft2(noise).sgn(), detail.shape[2:], norm="ortho")


def roughen(
    swap: Tensor, target: Tensor, scene: Scene, atlas: Atlas, window: Window, strength: float = 1, hidden: bool = False
) -> None:
    """In place, in the window. A `hidden` target's own wrinkles and freckles would tell who it is."""
    skin, share = _plain_skin(scene, atlas), max(_COARSEST / window.size, 0.2)
    lent = unmarked_grain(window.of(target), share)
    grains = torch.cat([grain(swap, share), _scrambled(lent, window.fine(skin)) if hidden else lent], 1)
    ours, theirs = spread(window.coarse(grains.abs(), _GRID), skin + 1e-4, 0.15, doubt=1e-6).split(1, 1)
    wanted = theirs.minimum(1.2 * average(theirs, skin))  # more than that is stubble or wrinkles
    lacking = (wanted.square() - ours.square()).relu().sqrt() / (theirs + 1e-4)
    swap += grains[:, 1:] * window.fine(lacking * skin * strength)
