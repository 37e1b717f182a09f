"""The measures of one swap, and of a set of them."""

import cv2
import numpy as np
from torch import Tensor

from swapcli.faces.pose import gaps, rigid_fit
from swapcli.faces.topology import RIGID
from swapcli.networks.parser import FACE


def pose_error(result: Tensor, target: Tensor) -> float:
    """Degrees between the head rotations of two meshes (1, 478, 3)."""
    rotation = rigid_fit(result[:, list(RIGID)].double(), target[:, list(RIGID)].double())[0][0]
    return float(((rotation.trace() - 1) / 2).clamp(-1, 1).acos().rad2deg())


def expression_error(result: Tensor, target: Tensor) -> float:
    """The mean change in five gaps, in % of the span of the eyes."""
    return float((gaps(result) - gaps(target)).abs().mean() * 100)


def shape_error(result: Tensor, target: Tensor) -> float:
    """How much two parsings' face masks disagree: 100 x (1 - IoU)."""
    first, second = (parts[:, FACE].sum(1) > 0.5 for parts in (result, target))
    return float(100 - 100 * (first & second).sum() / (first | second).sum().clamp_min(1))


def ssim(first: np.ndarray, second: np.ndarray) -> float:
    """Wang et al. 2004, on 8-bit RGB, with the 11 px Gaussian window."""

    def local(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values, (11, 11), 1.5)[5:-5, 5:-5]

    x, y = first / 255, second / 255
    mean_x, mean_y = local(x), local(y)
    squares, product = mean_x**2 + mean_y**2, mean_x * mean_y
    brightness = (2 * product + 0.01**2) / (squares + 0.01**2)
    return float(
        (brightness * (2 * (local(x * y) - product) + 0.03**2) / (local(x * x + y * y) - squares + 0.03**2)).mean()
    )


def frechet_distance(first: np.ndarray, second: np.ndarray) -> float:
    """Between Gaussians fitted to two sets of features (N, D)."""
    centred = [(rows - rows.mean(0)).astype(float) / np.sqrt(len(rows) - 1) for rows in (first, second)]
    # With covariances AᵀA and BᵀB, the trace of their product's root is the sum of ABᵀ's singular values.
    a, b = (np.linalg.qr(rows).R for rows in centred)
    shared = np.linalg.svd(a @ b.T, compute_uv=False).sum()
    return max(
        0.0,
        float(np.square(first.mean(0) - second.mean(0)).sum() + np.square(a).sum() + np.square(b).sum() - 2 * shared),
    )
