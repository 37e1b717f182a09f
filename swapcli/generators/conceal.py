"""Hiding a face that cannot be swapped."""

import cv2
import numpy as np
import torch

from swapcli.faces.align import Pixels, cut, full_scale
from swapcli.faces.mesh import window
from swapcli.generators.base import Patch
from swapcli.generators.imaging import pixel_grid
from swapcli.runtime import CPU

_SIZE = 48


def concealed(pixels: Pixels, box: np.ndarray) -> tuple[Patch, list[np.ndarray]]:
    """A blur over a box (left, top, right, bottom) and well around it, and its matrix. Only 3 x 3 colours survive."""
    matrix = window((box[:2] + box[2:]) / 2, 2 * (box[2:] - box[:2]).max(), np.array([1, 0]))
    crop = cut(pixels, matrix, _SIZE, cv2.INTER_LINEAR)
    coarse = cv2.resize(crop / np.float32(full_scale(crop)), (3, 3), interpolation=cv2.INTER_AREA)
    colour = cv2.resize(coarse, (_SIZE, _SIZE), interpolation=cv2.INTER_CUBIC).clip(0, 1)
    alpha = ((0.92 - pixel_grid(_SIZE, CPU).norm(dim=1, keepdim=True)) / 0.16).clamp(0, 1)
    return Patch(torch.from_numpy(colour).permute(2, 0, 1)[None].contiguous(), alpha), [matrix]
