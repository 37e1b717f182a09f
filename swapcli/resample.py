"""Resizing and sampling batches of square maps (B, C, H, W).

OpenCV is three to ten times as fast as torch at this on a CPU, so it takes over where no gradient is needed.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_INTERPOLATION = {"bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}


def plain(*tensors: Tensor) -> bool:
    """Whether OpenCV can take them."""
    return all(tensor.is_cpu and tensor.dtype == torch.float32 and not tensor.requires_grad for tensor in tensors)


def resized(maps: Tensor, size: int) -> Tensor:
    """At another size, without aliasing."""
    side = maps.shape[-1]
    if side == size:
        return maps
    if plain(maps):
        result = np.empty((*maps.shape[:2], size, size), np.float32)
        for plane, into in zip(maps.flatten(0, 1).numpy(), result.reshape(-1, size, size), strict=True):
            while len(plane) > 2 * size:  # halving averages, and is ten times as fast as INTER_AREA at other ratios
                plane = cv2.resize(plane, ((len(plane) + 1) // 2,) * 2)
            cv2.resize(plane, (size, size), into)
        return torch.from_numpy(result)
    if side % size == 0:
        return F.avg_pool2d(maps, side // size)
    return F.interpolate(maps, (size, size), mode="bilinear", antialias=side > size)


def stretched(rows: Tensor, count: int) -> Tensor:
    """`count` rows that glide through these, from the first to the last."""
    if len(rows) == count:
        return rows
    shares = F.interpolate(torch.eye(len(rows), device=rows.device)[None], count, mode="linear", align_corners=True)
    return torch.tensordot(shares[0].T, rows, 1)


def sample(maps: Tensor, where: Tensor, mode: str = "bilinear") -> Tensor:
    """Read `maps` at positions (B, 2, H, W) in [-1, 1]; beyond that their edge repeats. One map serves a batch."""
    maps = maps.expand(len(where), -1, -1, -1)
    if not plain(maps, where) or where.shape[-1] < 96:
        return F.grid_sample(maps, where.permute(0, 2, 3, 1), mode, "border", align_corners=False)
    result = np.empty((*maps.shape[:2], *where.shape[2:]), np.float32)
    half = where.new_tensor(maps.shape[:1:-1])[:, None, None] / 2
    for planes, (x, y), outputs in zip(maps.numpy(), (where * half).add_(half - 0.5).numpy(), result, strict=True):
        if mode == "bicubic" and len(planes) == 3:  # interleaved, the colours share the filter's weights
            cv2.split(cv2.remap(cv2.merge(list(planes)), x, y, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE), [*outputs])
            continue
        for plane, into in zip(planes, outputs, strict=True):
            cv2.remap(plane, x, y, _INTERPOLATION[mode], into, cv2.BORDER_REPLICATE)
    return torch.from_numpy(result)


def warped(
    maps: Tensor, matrices: Sequence[np.ndarray], extents: Sequence[tuple[int, int]], mode: str = "bilinear"
) -> Iterator[np.ndarray]:
    """Each map as an array (height, width[, C]), read through a matrix (2, 3) from its pixel indices to the map's."""
    if plain(maps):
        flags = _INTERPOLATION[mode] | cv2.WARP_INVERSE_MAP
        return (  # one at a time, each is used while it is still in the cache
            cv2.warpAffine(cv2.merge(list(planes)), matrix, extent, None, flags, cv2.BORDER_REPLICATE)
            for planes, matrix, extent in zip(maps.numpy(), matrices, extents, strict=True)
        )
    across, down = (torch.arange(side, device=maps.device) for side in np.max(extents, 0))
    by_x, by_y, start = maps.new_tensor(np.array(matrices))[..., None, None].unbind(2)
    where = (by_x * across + by_y * down[:, None] + start + 0.5) * (2 / maps.shape[-1]) - 1
    results = sample(maps, where, mode).permute(0, 2, 3, 1).squeeze(3).contiguous().cpu().numpy()
    return (result[:height, :width].copy() for result, (width, height) in zip(results, extents, strict=True))
