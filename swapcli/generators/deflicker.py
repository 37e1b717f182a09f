"""Steadying a swap over successive frames: the new face should move as the picture under it does."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.pose import gaps
from swapcli.faces.steady import FLOW_SIZE, optical_flow
from swapcli.faces.topology import GAPS
from swapcli.generators.base import Patch
from swapcli.generators.imaging import blur, grey, pixel_grid, ramp
from swapcli.resample import resized, sample

_SIZE = 192  # finer detail is left alone
_MEMORY = 0.87  # the share of a frame that comes from the one before
_CHANGED = 0.06  # in brightness: something that the flow did not follow, such as a passing hand
_OPENINGS = GAPS[:3]  # between the lips, and between each eye's lids
_GRID = 64


class Trail(NamedTuple):
    """The last frame so far: its brightness (1, 1, S, S) as it was and as it is shown, and its mesh."""

    real: Tensor
    shown: Tensor
    mesh: Tensor


def deflicker(patch: Patch, crops: Crops, trail: Trail | None) -> Trail:
    """In place: carry brightness from frame to frame along the optical flow of the crops."""
    size = min(crops.size, _SIZE)
    reals, drawn = resized(crops.image[:, 1:2], size), grey(resized(patch.colour, size))
    steady = drawn.clone()
    for real, shown, mesh in zip(reals.split(1), steady.split(1), crops.mesh.split(1), strict=True):
        if trail:
            earlier = resized(trail.real, size)
            where = _origins(real, earlier)
            missed = resized(real - sample(earlier, where), _GRID)
            trust = torch.exp(-(blur(missed.abs(), 0.02) / _CHANGED).square()) * (1 - _stirring(mesh, trail.mesh))
            light = resized(blur(missed, 0.15), size)  # a change in it comes through at once
            shown.lerp_(sample(trail.shown, where, "bicubic") + light, resized(trust * _MEMORY, size))
        trail = Trail(real, shown, mesh)
    patch.colour.add_(resized(steady - drawn, crops.size)).clamp_(0, 1)
    return Trail(reals[-1:], steady[-1:], crops.mesh[-1:])


def _origins(now: Tensor, then: Tensor) -> Tensor:
    """(1, 2, S, S): where each pixel of one crop was in the other."""
    planes = ((resized(each, FLOW_SIZE)[0, 0] * 255).byte().cpu().numpy() for each in (now, then))
    flow = torch.from_numpy(np.moveaxis(optical_flow(*planes), 2, 0).copy()).to(now.device)
    return pixel_grid(now.shape[-1], now.device) + resized(flow[None], now.shape[-1]) * (2 / FLOW_SIZE)


def _stirring(now: Tensor, then: Tensor) -> Tensor:
    """(1, 1, 64, 64): 1 around lips or lids that are opening or closing, since a word or a blink must stay crisp."""
    speed = ramp((gaps(now, _OPENINGS) - gaps(then, _OPENINGS)).abs()[0], 0.003, 0.014)
    centres = now[0, torch.tensor(_OPENINGS, device=now.device), :2].mean(1)
    reach = now.new_tensor([(0.24, 0.12), (0.16, 0.11), (0.16, 0.11)])
    distance = ((pixel_grid(_GRID, now.device) - centres[..., None, None]) / reach[..., None, None]).square().sum(1)
    return (ramp(distance, 1.3, 0.4) * speed[:, None, None]).amax(0)[None, None]
