"""Steadying a swap over successive frames: the new face should move as the picture under it does."""

import numpy as np
import torch
from torch import Tensor

from swapcli.faces.steady import FLOW_SIZE, optical_flow
from swapcli.generators.base import Patch
from swapcli.generators.imaging import blur, grey, pixel_grid
from swapcli.resample import resized, sample

_LARGEST = 192  # finer detail is left alone
_CHANGED = 0.04  # in brightness: a blink, a word or a passing hand, which must stay crisp


def deflicker(patch: Patch, images: Tensor) -> None:
    """In place: average the brightness of nearby frames along the optical flow of the crops (T, 3, S, S)."""
    if len(images) < 2:
        return
    size = min(images.shape[-1], _LARGEST)
    real, drawn = resized(images[:, 1:2], size), grey(resized(patch.colour, size))
    planes = (resized(real, FLOW_SIZE)[:, 0] * 255).byte().cpu().numpy()
    flows = np.stack([optical_flow(now, then) for now, then in zip(planes[1:], planes[:-1], strict=True)])
    back = resized(torch.from_numpy(flows).permute(0, 3, 1, 2).contiguous().to(images.device), size) * (2 / FLOW_SIZE)
    before, after = (pixel_grid(size, images.device) + way * back for way in (1, -1))
    missed = blur(resized((sample(real[:-1], before) - real[1:]).abs(), 64), 0.02)
    trust = resized(torch.exp(-(missed / _CHANGED).square()), size) / 3
    steady = drawn.clone()
    for _ in range(2):
        pull = (sample(steady[:-1], before, "bicubic") - steady[1:]) * trust
        steady[1:] += pull
        steady[:-1] -= sample(pull, after)
    patch.colour.add_(resized(steady - drawn, images.shape[-1])).clamp_(0, 1)
