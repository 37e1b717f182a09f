"""The square part of a crop that the face fills. It is about half of the crop, and only it is painted at full size."""

import math
from dataclasses import dataclass
from typing import Self

import torch.nn.functional as F
from torch import Tensor

from swapcli.resample import resized

_CELLS = 16  # across a crop. Every map's size is a multiple, so a window's edge falls between the pixels of each
_MARGIN = 0.03


@dataclass(frozen=True)
class Window:
    size: int  # of the crop, in pixels; the rest is in cells, and by default all of them
    left: int = 0
    top: int = 0
    span: int = _CELLS

    @classmethod
    def around(cls, meshes: Tensor, size: int) -> Self:
        points = meshes[..., :2].flatten(0, 1)
        low = [math.floor(each) for each in ((points.amin(0) + 1 - _MARGIN) * _CELLS / 2).tolist()]
        high = [math.ceil(each) for each in ((points.amax(0) + 1 + _MARGIN) * _CELLS / 2).tolist()]
        span = min(_CELLS, max(high[0] - low[0], high[1] - low[1]))
        left, top = (min(max(each, 0), _CELLS - span) for each in low)
        return cls(size, left, top, span)

    def of(self, maps: Tensor) -> Tensor:
        """A view of this part of maps of the whole crop."""
        cell = maps.shape[-1] // _CELLS
        return maps.narrow(2, self.top * cell, self.span * cell).narrow(3, self.left * cell, self.span * cell)

    def fine(self, maps: Tensor) -> Tensor:
        """The same, at the crop's resolution."""
        return resized(self.of(maps), self.span * self.size // _CELLS)

    def coarse(self, maps: Tensor, size: int) -> Tensor:
        """From maps of this part to maps of the whole crop, in which their edge repeats."""
        cell, spare = size // _CELLS, _CELLS - self.span
        small, around = resized(maps, self.span * cell), (self.left, spare - self.left, self.top, spare - self.top)
        return F.pad(small, [cells * cell for cells in around], "replicate") if spare else small

    def band(self, start: float, end: float) -> tuple[slice, slice, slice]:
        """An index for maps of this part: the rows between two shares of the crop's height."""
        first, last = (max(0, int(share * self.size) - self.top * self.size // _CELLS) for share in (start, end))
        return slice(None), slice(None), slice(first, last)
