"""Smoothing over time without lag: every window is centred, and gives way to real motion."""

import cv2
import numpy as np
import torch
from torch import Tensor

from swapcli.faces.align import alignment, cut_plane, scale_of, transform
from swapcli.faces.topology import OPENINGS
from swapcli.media.video.frame import Frame

REACH = 10  # frames on each side
_JITTER = 0.05  # in crop coordinates: a larger difference between mesh and flow is one that the flow missed
_TREMBLE = 0.005  # of a lid or a lip
FLOW_SIZE = 128
_ZOOM = 1.1


def optical_flow(now: np.ndarray, then: np.ndarray) -> np.ndarray:
    """(H, W, 2): from each pixel of a grey crop to where it was in the one before."""
    low, high = int(now.min()), int(now.max())
    now, then = (
        cv2.convertScaleAbs(each, None, 255 / (high - low + 1), -255 * low / (high - low + 1)) for each in (now, then)
    )
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    finder.setFinestScale(1)
    finder.setPatchStride(3)
    finder.setVariationalRefinementIterations(3)
    return finder.calc(now, then, None)  # type: ignore[call-overload]


def flow_crops(mesh: np.ndarray, *frames: Frame) -> list[np.ndarray]:
    """All that `motion_of` needs of each frame."""
    return [cut_plane(each, each.planes()[0], alignment(mesh) * _ZOOM, FLOW_SIZE, cv2.INTER_LINEAR) for each in frames]


def motion_of(mesh: np.ndarray, now: np.ndarray, then: np.ndarray) -> np.ndarray:
    """(478, 2): how far the picture under each vertex has moved between two `flow_crops`, by optical flow."""
    matrix = alignment(mesh) * _ZOOM
    places = (transform(mesh[:, :2], matrix) + 1) * (FLOW_SIZE / 2) - 0.5
    back = cv2.remap(optical_flow(now, then), places[None], None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)[0]  # type: ignore[call-overload]
    return (back @ np.linalg.inv(matrix[:, :2]).T * (-2 / FLOW_SIZE)).astype(np.float32)


def steady_mesh(meshes: dict[int, np.ndarray], motions: dict[int, np.ndarray], index: int) -> np.ndarray:
    """The mean of the nearby frames' meshes, each carried to this frame along the flow.

    The mesh says where the face is, but trembles. The flow moves exactly with the skin, but drifts.
    """
    first = last = index
    while index - first < REACH and first in motions and first - 1 in meshes:
        first -= 1
    while last - index < REACH and last + 1 in motions:
        last += 1
    own, frames = meshes[index], range(first, last + 1)
    scale = scale_of(alignment(own))
    travelled = np.cumsum([np.zeros_like(own[:, :2]), *(motions[n] for n in frames[1:])], 0)
    carried = np.stack([meshes[n] for n in frames])
    carried[..., :2] += travelled[index - first] - travelled
    apart = np.square((carried - own)[..., :2] * (scale / _JITTER)).sum(2)
    weights = np.exp(-0.5 * (apart + np.square((np.array(frames) - index) / (REACH / 2))[:, None]))[..., None]
    steady = ((carried * weights).sum(0) / weights.sum(0)).astype(np.float32)

    # Lids and lips move too fast for the flow. Where they differ from the corners beside them, the mesh is right.
    for upper, lower in OPENINGS:
        edge = [*upper, *lower[1:-1]]
        missed = (own - steady)[edge, :2] - (own - steady)[[upper[0], upper[-1]], :2].mean(0)
        size = np.abs(missed[:, 1]).max() * scale
        steady[edge, :2] += missed * np.clip(size / _TREMBLE - 1, 0, 1)
    return steady


def steady_maps(maps: Tensor, jitter: float) -> Tensor:
    """Average aligned maps (T, C, H, W) with the frames beside them, except where they differ by more than `jitter`."""
    step = maps.diff(dim=0)
    pull = step * torch.exp(-step.square().amax(1, keepdim=True) / (2 * jitter**2)) / 3
    steadied = maps.clone()
    steadied[:-1] += pull
    steadied[1:] -= pull
    return steadied
