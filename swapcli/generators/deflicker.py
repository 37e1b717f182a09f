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
from swapcli.relay import Relay
from swapcli.resample import resized, sample

_SIZE = 192  # finer detail is left alone
_MEMORY = 0.92  # the share of a frame that comes from the one before
_CHANGED = 0.09  # in brightness: something that the flow did not follow, such as a passing hand
_OPENINGS = GAPS[:3]  # between the lips, and between each eye's lids
_FAST = (0.09, 0.04)  # crop coordinates a frame
_GRID = 64


class Trail(NamedTuple):
    """The last frame so far: its brightness (1, 1, S, S) as it was and as it is shown, and its mesh."""

    real: Tensor
    shown: Tensor
    mesh: Tensor


def deflicker(patch: Patch, crops: Crops, relay: Relay) -> None:
    """In place: carry brightness from frame to frame along the optical flow of the crops."""
    size = min(crops.size, _SIZE)
    reals, drawn = resized(crops.image[:, 1:2], size), grey(resized(patch.colour, size))
    steady, mesh = drawn.clone(), crops.mesh
    steps = _steps(reals[1:], reals[:-1], mesh[1:], mesh[:-1]) if len(crops) > 1 else []
    if trail := relay.take("brightness"):  # only what follows has to wait for the frames before
        _carry(steady[:1], trail.shown, *_steps(reals[:1], resized(trail.real, size), mesh[:1], trail.mesh)[0])
    for number, step in enumerate(steps):
        _carry(steady[number + 1, None], steady[number, None], *step)
    relay.give("brightness", Trail(reals[-1:], steady[-1:], mesh[-1:]))
    patch.colour.add_(resized(steady - drawn, crops.size)).clamp_(0, 1)


def _carry(now: Tensor, then: Tensor, where: Tensor, light: Tensor, share: Tensor) -> None:
    now.lerp_(sample(then, where, "bicubic") + light, share)


def _steps(now: Tensor, then: Tensor, mesh_now: Tensor, mesh_then: Tensor) -> list[tuple[Tensor, ...]]:
    """For each pair of frames: where each pixel was, how the light on it changed, and how much of it to carry on."""
    size, where = now.shape[-1], _origins(now, then)
    missed = resized(now - sample(then, where), _GRID)
    trust = torch.exp(-(blur(missed.abs(), 0.02) / _CHANGED).square()) * (1 - _stirring(mesh_now, mesh_then))
    # A face hardly moves within its crop. A fast flow is that of something in front, and would drag the face along.
    speed = resized(where - pixel_grid(size, now.device), _GRID).square().sum(1, keepdim=True).sqrt()
    trust *= ramp(blur(speed, 0.04), *_FAST)
    maps = where, resized(blur(missed, 0.15), size), resized(trust * _MEMORY, size)
    return list(zip(*(each.split(1) for each in maps), strict=True))


def _origins(now: Tensor, then: Tensor) -> Tensor:
    """(B, 2, S, S): where each pixel of some crops was in the others."""
    planes = ((resized(each, FLOW_SIZE)[:, 0] * 255).byte().cpu().numpy() for each in (now, then))
    flows = np.stack([np.moveaxis(flow, 2, 0) for flow in map(optical_flow, *planes)]) * np.float32(2 / FLOW_SIZE)
    return pixel_grid(now.shape[-1], now.device) + resized(torch.from_numpy(flows).to(now.device), now.shape[-1])


def _stirring(now: Tensor, then: Tensor) -> Tensor:
    """(B, 1, 64, 64): 1 around lips or lids that are opening or closing, since a word or a blink must stay crisp."""
    speed = ramp((gaps(now, _OPENINGS) - gaps(then, _OPENINGS)).abs(), 0.003, 0.014)
    centres = now[:, torch.tensor(_OPENINGS, device=now.device), :2].mean(2)
    reach = now.new_tensor([(0.24, 0.12), (0.16, 0.11), (0.16, 0.11)])
    distance = ((pixel_grid(_GRID, now.device) - centres[..., None, None]) / reach[..., None, None]).square().sum(2)
    return (ramp(distance, 1.3, 0.4) * speed[..., None, None]).amax(1, keepdim=True)
