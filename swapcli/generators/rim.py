"""A new face fades out just short of its outline. If it is darker than the target's, that would leave a pale line."""

import torch
from torch import Tensor

from swapcli.generators.imaging import blur, grey, pixel_grid, ramp, spread
from swapcli.generators.scene import Scene
from swapcli.generators.window import Window
from swapcli.resample import resized

_GRID = 64
_FLARE = 0.02  # added to both brightnesses of a ratio, so that ratios of blacks stay near 1
_SLIGHT = 0.05  # a smaller excess takes less of the colour, or noise would flip it from pixel to pixel


def darken_rim(swap: Tensor, target: Tensor, scene: Scene, window: Window) -> None:
    """In place, in the window. What is paler than both the new face and its surroundings takes that face's colour."""
    real = grey(target)
    both = torch.cat([window.coarse(swap, _GRID), resized(real, _GRID)], 1)
    inner = blur(resized(scene.on_mesh, _GRID), 0.05)  # a half on the outline
    visible = resized(scene.visible, _GRID)
    just_inside = ramp(inner, 0.85, 0.97) * ramp(inner, 1, 0.99).clamp_min(0.1) * visible
    colour, theirs = spread(both, just_inside, 0.06, prior=1, doubt=1e-4).split(3, 1)
    rim = ramp(inner, 0.2, 0.33) * ramp(inner, 0.99, 0.9) * ramp(blur(visible, 0.025), 0.05, 0.25)
    rim = rim * ramp(pixel_grid(_GRID, swap.device)[:, 1:], -0.2, 0.1)  # above the eyes, the fade is wide
    kept = ((grey(colour) + _FLARE) / (theirs + _FLARE)).clamp(0.4, 1)
    floor = spread(both[:, 3:], ramp(inner, 0.35, 0.2), 0.04, doubt=1e-4).maximum(grey(colour))
    rim, kept, floor, colour = window.fine(torch.cat([rim, kept, floor, colour], 1)).split((1, 1, 1, 3), 1)
    # Light that falls on the rim is real, so it ends no darker against the target than the face beside it is.
    bright = grey(swap)
    excess = (bright - floor.maximum(window.of(real) * kept)).relu_()
    swap.lerp_(colour, excess * rim / (bright - grey(colour)).clamp_min(_SLIGHT))
