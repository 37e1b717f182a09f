"""A new face fades out just short of its outline. If it is darker than the target's, that would leave a pale line."""

import torch
from torch import Tensor

from swapcli.generators.imaging import blur, grey, pixel_grid, ramp, spread
from swapcli.generators.scene import Scene
from swapcli.generators.window import Window
from swapcli.resample import resized

_GRID = 64
_FLARE = 0.02  # added to every brightness, so that ratios of blacks stay near 1
_MOST = 0.8  # of the way down. All of it would leave a flat band


def darken_rim(swap: Tensor, target: Tensor, scene: Scene, window: Window) -> None:
    """In place, in the window. Only what is paler than both the new face and its surroundings is darkened."""
    bright = grey(swap)
    both = torch.cat([window.coarse(bright, _GRID), resized(grey(target), _GRID)], 1) + _FLARE
    inner = blur(resized(scene.on_mesh, _GRID), 0.05)  # a half on the outline
    visible = resized(scene.visible, _GRID)
    just_inside = ramp(inner, 0.85, 0.97) * ramp(inner, 1, 0.99).clamp_min(0.1) * visible
    ours, theirs = spread(both, just_inside, 0.06, prior=1, doubt=1e-4).split(1, 1)
    rim = ramp(inner, 0.23, 0.38) * ramp(inner, 0.99, 0.9) * ramp(blur(visible, 0.025), 0.05, 0.25)
    below_eyes = ramp(pixel_grid(_GRID, swap.device)[:, 1:], -0.2, 0.1)  # above, the fade is wide
    darker = (1.2 * (1 - ours / theirs)).clamp(0, 0.6) * rim * below_eyes
    floor = spread(both[:, 1:], ramp(inner, 0.35, 0.2), 0.04, doubt=1e-4).maximum(0.9 * ours)
    darker, floor = window.fine(torch.cat([darker, floor], 1)).split(1, 1)
    swap *= 1 - darker.minimum((1 - floor / (bright.relu() + _FLARE)) * _MOST).relu_()
