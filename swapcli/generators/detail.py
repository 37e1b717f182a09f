"""Matching the new face's sharpness to the picture's: no crisp face in soft footage, no smooth one in a sharp photo."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from swapcli.generators.imaging import average, blur, grey, hinge, ramp, spread
from swapcli.generators.window import Window
from swapcli.resample import resized

_GRID = 128


def softened(face: Tensor, target: Tensor, opacity: Tensor, window: Window, moving: bool) -> Tensor:
    """Turn down each band of detail in which `face` is stronger than the `target`, which is the whole crop."""
    # A still can bear a face that is crisper than its surroundings. In motion, that face shimmers, a small one most.
    size = window.size
    slack = float(np.interp(size, (128, 192), (0.75, 0.9))) if moving else 1.8
    bright, theirs = grey(face), grey(target)
    own, small, weight = window.coarse(bright, _GRID), resized(theirs, _GRID), window.coarse(opacity, _GRID)
    levels = [torch.cat([torch.lerp(small, own, weight), small])]
    if moving:  # the edge of a hand or of hair says nothing of how sharp the face is
        weight = weight * (ramp(blur(weight, 0.06), 0.75, 0.95) + 0.01)
    levels += [blur(levels[0], sigma) for sigma in (0.016, 0.045, 0.12)]

    def gain(bands: Tensor, where: Tensor) -> Tensor:
        new, old = (average(band.square(), where).sqrt() for band in bands.chunk(2))
        return (slack * (old + 1e-3) / (new + 1e-3)).clamp(0.2, 1)

    gains = [gain(fine - coarse, weight) for fine, coarse in pairwise(levels)]
    if not moving:  # the broadest band is more the face's shape than the camera's doing
        gains[-1] = gains[-1].sqrt()
    finest = gains[0]
    if size > 1.5 * _GRID:
        fine = torch.cat([bright, window.of(theirs)]) - window.fine(torch.cat([own, small]))
        finest = gain(fine[..., ::2, ::2], opacity[..., ::2, ::2].square())
    ours = [own, *(level[: len(face)] for level in levels[1:])]
    steps = zip([finest, *gains], [*gains, torch.ones_like(finest)], ours, strict=True)
    broad = sum(((coarser - finer) * level for finer, coarser, level in steps), torch.zeros_like(own))
    # Blotches of colour stand out in a dull picture.
    tints = torch.cat([window.coarse(each, 64) for each in (face, window.of(target))])
    tints, weight = tints - grey(tints), resized(weight, 64).repeat(2, 1, 1, 1)
    blotches = tints - spread(tints, weight, 0.25, doubt=1e-3)
    excess = (1 - gain(grey(blotches.abs()), weight[: len(face)]).mul(1.3).clamp_max(1)) * blotches[: len(face)]
    # Nothing in a hazy picture is darker than its black.
    haze = hinge(small.amin((2, 3), keepdim=True) - (broad + finest * own), 0.09)
    return window.fine(broad + haze - resized(excess, _GRID)).addcmul_(bright, finest - 1).add_(face)


def grain(image: Tensor, share: float) -> Tensor:
    """The pores and noise that it would lack at a share of its size. Strong edges are features, and are left out."""
    detail = grey(image)
    detail = detail - resized(resized(detail, int(share * image.shape[-1])), image.shape[-1])
    return detail / (1 + (detail / 0.05).square())


def unmarked_grain(target: Tensor, share: float) -> Tensor:
    """A target's `grain` without the outlines of its moles and tattoos, where it is much stronger than nearby."""
    detail = grain(target, share)
    strength = resized(detail.abs(), 64)
    return detail * resized(ramp(blur(strength, 0.04) / (blur(strength, 0.2) + 1e-4), 1.5, 1.15), detail.shape[-1])


def fine_lines(image: Tensor, window: Window) -> Tensor:
    """Lashes, the hairs of brows, creases and pores: what the face model's guess lacks."""
    bright = grey(image)
    detail = bright - window.fine(blur(window.coarse(bright, _GRID), 0.012))
    return detail * (1 + (detail / 0.07).square()).rsqrt()
