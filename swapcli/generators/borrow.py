"""What a texture cannot show is the target's, in the new tone: shut lids, shut or gaping lips, some of the nose."""

import torch
from torch import Tensor

from swapcli.faces.pose import gaps, lid_gaps
from swapcli.generators.atlas import Atlas
from swapcli.generators.eyes import EYE_BAND
from swapcli.generators.imaging import blur, ramp, spread, to_exposure
from swapcli.generators.scene import Scene
from swapcli.generators.window import Window
from swapcli.resample import resized, sample

_GRID = 64
_SHOWS_STEPS = 320  # a crop size


def _edge_of_nose(scene: Scene) -> Tensor:
    """(B, 1, 64, 64). Where a turned nose hides the cheek, the atlas jumps, and what lies between shows as a crack."""
    uv, on_mesh = resized(scene.uv, 2 * _GRID), resized(scene.on_mesh, 2 * _GRID)
    across, down = uv.split(1, 1)
    jump = ramp(torch.gradient(across, spacing=1 / _GRID, dim=3)[0].abs(), 4, 8) * ramp(blur(on_mesh, 0.012), 0.94, 1)
    nose = ramp(across.abs(), 0.5, 0.35) * ramp(down, 0.42, 0.3) * ramp(down, -0.55, -0.4)
    return ramp(blur(resized(jump * nose, _GRID), 0.025), 0.02, 0.27)


def _nostrils(scene: Scene) -> Tensor:
    """(B, 1, 64, 64). A photo from higher up holds only a thin shadow under the nose, which would become a smudge."""
    across, down = resized(scene.uv, _GRID).split(1, 1)
    underside = ramp(across.abs(), 0.3, 0.2) * ramp(down, 0, 0.08) * ramp(down, 0.3, 0.22)
    return underside * ramp(resized(scene.on_mesh, _GRID), 0.9, 1)


def gape_of(mesh: Tensor) -> Tensor:
    """(B, 1, 1, 1): 1 for a mouth as wide open as in a shout."""
    return ramp(gaps(mesh)[:, :1, None, None], 0.2, 0.33)


def borrow_from(
    target: Tensor,
    mesh: Tensor,
    source_mesh: Tensor,
    raised: Tensor,
    scene: Scene,
    exposure: Tensor,
    opacity: Tensor,
    uv: Tensor,
    atlas: Atlas,
    window: Window,
) -> None:
    """Change the new face's `exposure` and `opacity` in place.

    `raised` (B,) is how much higher each head points than the source's, and `uv` is each pixel's place in the atlas.
    """
    lids, parted = ramp(lid_gaps(mesh)[..., None, None], 0.06, 0.035), gaps(mesh)[:, :1, None, None]
    gape = gape_of(mesh)  # the mesh falls short of it, so a source's lips would cover the teeth
    lips = ramp(gaps(source_mesh)[:, :1, None, None] - parted, 0.03, 0.1).maximum(gape)
    # Between closed lips the atlas jumps, which in a large picture makes a staircase.
    closed = ramp(parted, 0.02, 0.01) * (window.size > _SHOWS_STEPS)
    nose = _edge_of_nose(scene)
    if (from_below := ramp(raised, 0.3, 0.45)).any():
        nose = nose.maximum(_nostrils(scene) * from_below[:, None, None, None])
    if not (lids.any() or lips.any() or closed.any() or nose.any()):
        return
    skin = ramp(sample(atlas.depth("openings", 256), window.coarse(uv, _GRID)), 0.005, -0.03)
    change = window.coarse(exposure, _GRID) - to_exposure(window.coarse(target, _GRID).clamp(0, 1))
    to_new_tone = window.fine(spread(change, skin * resized(scene.on_mesh, _GRID), 0.04))

    def borrow(rows: tuple[slice, ...], share: Tensor) -> None:
        exposure[rows] = torch.lerp(exposure[rows], to_exposure(target[rows].clamp(0, 1)) + to_new_tone[rows], share)

    if lids.any():
        rows = window.band(*EYE_BAND)
        shut = torch.where(uv[rows][:, :1] < 0, lids[:, :1], lids[:, 1:])
        depth = sample(atlas.depth("eyes", 256), uv[rows])
        borrow(rows, shut * ramp(depth, -0.11, -0.05))
        opacity[rows] *= 1 - shut * ramp(depth, -0.055, -0.02)
    if lips.any() or closed.any():  # only their inner edge: any more would bring the target's moustache
        rows = window.band(0.55, 1) if gape.any() else window.band(0.64, 0.9)
        depth = sample(atlas.depth("mouth", 256), uv[rows])
        borrow(rows, (lips * ramp(depth, -0.1, -0.04)).maximum(closed * ramp(depth, -0.04, -0.015)))
    if nose.any():
        rows = window.band(0.35, 0.8)
        borrow(rows, window.fine(nose)[rows])
