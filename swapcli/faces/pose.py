"""The head's rotation, and the gaps that make an expression."""

import torch
from torch import Tensor

from swapcli.faces.topology import EYE_CORNERS, GAPS

_WINKING = 0.095  # the gap of the open eye in a wink, at least


def rigid_fit(points: Tensor, reference: Tensor) -> tuple[Tensor, Tensor]:
    """The rotation (B, 3, 3) and scale (B, 1, 1) that best take centred `reference`, as rows, to `points`."""
    points, reference = points - points.mean(-2, keepdim=True), reference - reference.mean(-2, keepdim=True)
    left, stretch, right = torch.linalg.svd(reference.mT @ points)
    sign = torch.ones_like(stretch)
    sign[:, 2] = torch.linalg.det(left @ right).sign()  # never a mirror image
    scale = (stretch * sign).sum(1) / reference.square().sum((-2, -1))
    return left * sign[:, None] @ right, scale[:, None, None]


def gaps(mesh: Tensor, pairs: tuple[tuple[int, int], ...] = GAPS) -> Tensor:
    """(B, pairs), as shares of the span of the eyes. By default: lips, both eyes, the mouth's width and its height."""
    ends = mesh[:, torch.tensor([*pairs, EYE_CORNERS], device=mesh.device), :2]
    lengths = (ends[:, :, 0] - ends[:, :, 1]).norm(dim=2)
    return lengths[:, :-1] / lengths[:, -1:]


def lid_gaps(mesh: Tensor) -> Tensor:
    """(B, 2). The mesh can read one of two shut eyes as open: a turned head's far eye, or one that seems narrow."""
    own, corners = gaps(mesh)[:, 1:3], mesh[:, list(EYE_CORNERS)]
    across = corners - corners.flip(1)
    far = ((across[..., 2] / across.norm(dim=2) - 0.2) / 0.15).clamp(0, 1)
    least = own.amin(1, keepdim=True)
    narrow = ((_WINKING - own) / 0.015).clamp(0, 1) * ((0.05 - least) / 0.015).clamp(0, 1)
    return torch.lerp(own, least, far.maximum(narrow))
