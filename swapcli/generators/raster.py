"""A batched triangle rasteriser in plain torch, so that it runs on any device."""

import torch
from torch import Tensor

from swapcli.generators.imaging import pixel_grid

_DEPTH_LEVELS = 1 << 12


def _runs(starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
    """Every integer of every range [start, end), and the number of the range that it is in."""
    lengths = (ends - starts).clamp_min(0)
    owner = torch.repeat_interleave(lengths)
    offset = (starts + lengths - lengths.cumsum(0)).index_select(0, owner)
    return torch.arange(len(owner), device=starts.device) + offset, owner


def nearest_triangles(points: Tensor, triangles: Tensor, size: int) -> Tensor:
    """(B, size, size): the nearest of the triangles (F, 3) over each pixel, or -1. Points are (B, V, 3)."""
    count = len(triangles)
    corners = points[:, triangles].flatten(0, 1)
    order = corners[..., 1].argsort(1)
    xs, ys = (((corners[..., axis] + 1) * (size / 2) - 0.5).gather(1, order) for axis in (0, 1))

    def whole(values: Tensor) -> Tensor:
        return values.ceil().clamp(0, size).long()

    row, triangle = _runs(whole(ys[:, 0]), whole(ys[:, 2]))
    x0, x1, x2, y0, y1, y2 = torch.cat([xs, ys], 1).index_select(0, triangle).unbind(1)

    def edge(xa: Tensor, ya: Tensor, xb: Tensor, yb: Tensor) -> Tensor:
        return xa + (xb - xa) * (row - ya) / (yb - ya).clamp_min(1e-6)

    long, short = edge(x0, y0, x2, y2), torch.where(row < y1, edge(x0, y0, x1, y1), edge(x1, y1, x2, y2))
    line = (triangle // count * size + row) * size
    pixel, span = _runs(line + whole(long.minimum(short)), line + whole(long.maximum(short)))

    # Depth goes in the high bits of a key and the triangle in the low ones, so one minimum finds both.
    depth = ((corners[..., 2].mean(1) + 2) * (_DEPTH_LEVELS / 4)).clamp(0, _DEPTH_LEVELS - 1).long()
    keys = (depth * count).index_select(0, triangle) + triangle % count
    nothing = _DEPTH_LEVELS * count
    nearest = torch.full((len(points) * size * size,), nothing, device=points.device)
    nearest.scatter_reduce_(0, pixel, keys.index_select(0, span), "amin")
    return torch.where(nearest < nothing, nearest % count, -1).view(-1, size, size)


def interpolate(points: Tensor, triangles: Tensor, nearest: Tensor, values: Tensor) -> Tensor:
    """Spread per-vertex `values` (B, V, C) over the pixels: (B, C, size, size), zero where there is no triangle."""
    batch, size, channels = len(values), nearest.shape[-1], values.shape[-1]
    (a, b, c), (at_a, at_b, at_c) = points[:, triangles, :2].unbind(2), values[:, triangles].unbind(2)
    (bx, by), (cx, cy) = (b - a).split(1, 2), (c - a).split(1, 2)
    area = bx * cy - by * cx
    area = torch.where(area.abs() < 1e-9, 1e-9, area)
    along_x = ((at_b - at_a) * cy - (at_c - at_a) * by) / area
    along_y = ((at_c - at_a) * bx - (at_b - at_a) * cx) / area
    planes = torch.cat([along_x, along_y, at_a - along_x * a[..., :1] - along_y * a[..., 1:]], 2)
    planes = torch.nn.functional.pad(planes.mT, (1, 0))  # a zero plane for the pixels marked -1
    index = (nearest + 1).view(-1, 1, size * size).expand(batch, 3 * channels, -1)
    along_x, along_y, offset = planes.gather(2, index).view(batch, 3, channels, size, size).unbind(1)
    x, y = pixel_grid(size, points.device)[0]
    return offset.addcmul(along_x, x).addcmul_(along_y, y)
