"""Matching the new face's sharpness to the picture's: no crisp face in soft footage, no smooth one in a sharp photo."""

from itertools import pairwise

import torch
from torch import Tensor

from swapcli.generators.imaging import average, blur, grey
from swapcli.resample import resized

_GRID = 128


def softened(face: Tensor, target: Tensor, opacity: Tensor, slack: float) -> Tensor:
    """Turn down each band of detail in which `face` is more than `slack` times as strong as the `target` it replaces."""
    size = face.shape[-1]
    small, weight = resized(target, _GRID), resized(opacity, _GRID)
    own = resized(face, _GRID)
    levels = [torch.cat([torch.lerp(small, own, weight), small])]
    levels += [blur(levels[0], sigma) for sigma in (0.016, 0.045, 0.12)]

    def gain(bands: Tensor, where: Tensor) -> Tensor:
        ours, theirs = (average(band.square(), where).sqrt() for band in bands.chunk(2))
        return (slack * (theirs + 1e-3) / (ours + 1e-3)).clamp(0.2, 1)

    gains = [gain(grey(fine - coarse), weight) for fine, coarse in pairwise(levels)]
    gains[-1] = gains[-1].sqrt()  # the broadest band is more the face's shape than the camera's doing
    finest = gains[0]
    if size > 1.5 * _GRID:
        fine = torch.cat([face[:, 1:2], target[:, 1:2]]) - resized(torch.cat([own[:, 1:2], small[:, 1:2]]), size)
        finest = gain(fine[..., ::2, ::2], opacity[..., ::2, ::2].square())
    ours = [own, *(level[: len(face)] for level in levels[1:])]
    steps = zip([finest, *gains], [*gains, torch.ones_like(finest)], ours, strict=True)
    return resized(
        sum(((coarser - finer) * level for finer, coarser, level in steps), torch.zeros_like(own)), size
    ).addcmul_(face, finest)


def grain(image: Tensor, resolution: float) -> Tensor:
    """The pores and noise that a crop of that resolution would lack. Strong edges are features, and are left out."""
    detail = grey(image)
    detail = detail - resized(resized(detail, int(resolution)), image.shape[-1])
    return detail / (1 + (detail / 0.05).square())
