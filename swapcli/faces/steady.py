"""Smoothing over time without lag: every window is centred, and gives way to real motion."""

import numpy as np
import torch
from torch import Tensor

from swapcli.faces.align import alignment, similarity, transform
from swapcli.faces.topology import RIGID

REACH = 4  # frames on each side
_JITTER = 0.012  # in crop coordinates: a larger change is the face's own


def steady_mesh(meshes: dict[int, np.ndarray], index: int) -> np.ndarray:
    """The mesh of one frame, from those of the frames around it."""
    offsets = np.array([offset for offset in range(-REACH, REACH + 1) if index + offset in meshes])
    own = meshes[index]
    if len(offsets) < 3:
        return own
    window = np.stack([meshes[index + offset] for offset in offsets])
    jitter = _JITTER / np.hypot(*alignment(own)[0, :2])
    closeness = np.exp(-0.5 * (offsets / (REACH / 2)) ** 2)

    # Shape: average with the head's motion taken out. A point that really moves, in a blink or a word, stays crisp.
    points, here = window[..., 0] + 1j * window[..., 1], own[:, 0] + 1j * own[:, 1]
    points = points - points[:, RIGID].mean(1, keepdims=True)
    turns = points[:, RIGID].conj() @ here[[*RIGID]] / np.square(np.abs(points[:, RIGID])).sum(1)
    still = points * turns[:, None] + here[[*RIGID]].mean()
    weights = closeness[:, None] * np.exp(-0.5 * np.square(np.abs(still - here) / jitter))
    flat, depth = (
        (values * weights).sum(0) / weights.sum(0) for values in (still, window[..., 2] * np.abs(turns)[:, None])
    )
    shape = np.column_stack([flat.real, flat.imag, depth])

    # Motion: a local parabola follows acceleration. A jolt that it cannot follow is kept as it is.
    root = np.sqrt(closeness)
    smooth = np.tensordot(np.linalg.pinv(np.vander(offsets, 3) * root[:, None])[-1] * root, window[:, RIGID, :2], 1)
    trust = np.exp(-0.5 * np.square(smooth - own[RIGID, :2]).sum(1).mean() / jitter**2)
    return transform(shape, similarity(shape[RIGID, :2], own[RIGID, :2] + trust * (smooth - own[RIGID, :2])))


def steady_maps(maps: Tensor, jitter: float) -> Tensor:
    """Average aligned maps (T, C, H, W) with the frames beside them, except where they differ by more than `jitter`."""
    step = maps.diff(dim=0)
    pull = step * torch.exp(-step.square().amax(1, keepdim=True) / (2 * jitter**2)) / 3
    steadied = maps.clone()
    steadied[:-1] += pull
    steadied[1:] -= pull
    return steadied
