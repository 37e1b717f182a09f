"""Lids and lips that are open in the source do not close convincingly, so where they meet they are the target's."""

import torch
from torch import Tensor

from swapcli.faces.pose import gaps
from swapcli.generators.atlas import Atlas
from swapcli.generators.eyes import EYE_BAND
from swapcli.generators.imaging import ramp, spread, to_exposure
from swapcli.generators.window import Window
from swapcli.resample import sample

_GRID = 64


def close_like(
    target: Tensor,
    mesh: Tensor,
    source_mesh: Tensor,
    exposure: Tensor,
    opacity: Tensor,
    uv: Tensor,
    atlas: Atlas,
    window: Window,
) -> None:
    """Change the new face's `exposure` and `opacity` in place. `uv` is each pixel's place in the atlas."""
    own_gaps = gaps(mesh)[..., None, None]
    lids = ramp(own_gaps[:, 1:3], 0.06, 0.035)
    lips = ramp(gaps(source_mesh)[:, :1, None, None] - own_gaps[:, :1], 0.03, 0.1)
    if not (lids.any() or lips.any()):
        return
    skin = ramp(sample(atlas.depth("openings", 256), window.coarse(uv, _GRID)), 0.005, -0.03)
    change = window.coarse(exposure, _GRID) - to_exposure(window.coarse(target, _GRID).clamp(0, 1))
    to_new_tone = window.fine(spread(change, skin, 0.035))

    def borrow(rows: tuple[slice, ...], share: Tensor) -> None:
        exposure[rows] = torch.lerp(exposure[rows], to_exposure(target[rows].clamp(0, 1)) + to_new_tone[rows], share)

    if lids.any():
        rows = window.band(*EYE_BAND)
        shut = torch.where(uv[rows][:, :1] < 0, lids[:, :1], lids[:, 1:])
        depth = sample(atlas.depth("eyes", 256), uv[rows])
        borrow(rows, shut * ramp(depth, -0.11, -0.05))
        opacity[rows] *= 1 - shut * ramp(depth, -0.055, -0.02)
    if lips.any():  # only their inner edge: any more would bring the target's moustache
        rows = window.band(0.64, 0.9)
        borrow(rows, lips * ramp(sample(atlas.depth("mouth", 256), uv[rows]), -0.1, -0.04))
