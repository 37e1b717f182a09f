"""From our aligned crop to the crop that an outside network expects, and back. Gradients pass through."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.faces import recognise
from swapcli.faces.align import ARCFACE_TEMPLATE, alignment
from swapcli.resample import resized


def frames_of(matrices: list[np.ndarray], device: torch.device) -> Tensor:
    """(B, 3, 3) from matrices (2, 3) on crop coordinates."""
    return torch.tensor(np.array([np.vstack([matrix, (0, 0, 1)]) for matrix in matrices]), dtype=torch.float32).to(
        device
    )


def reframe(maps: Tensor, frames: Tensor, size: int, padding: str = "border") -> Tensor:
    """Resample through `frames`, which take the maps' coordinates to the result's."""
    grid = F.affine_grid(frames.inverse()[:, :2], [len(maps), 1, size, size], align_corners=False)
    return F.grid_sample(maps, grid, padding_mode=padding, align_corners=False)


def arcface_frames(mesh: Tensor) -> Tensor:
    return frames_of([alignment(points, ARCFACE_TEMPLATE) for points in mesh.cpu().numpy()], mesh.device)


def arcface_crops(image: Tensor, mesh: Tensor) -> Tensor:
    return reframe(resized(image, min(image.shape[-1], 160)), arcface_frames(mesh), recognise.SIZE)
