"""Laying a rendered patch back into its picture, at the picture's own resolution and depth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from swapcli.faces.align import Box, box_around, full_scale, invert, pixel_matrix, scale_of, transform
from swapcli.generators.base import Patch
from swapcli.resample import resized, warped


@dataclass(frozen=True)
class Placed:
    """A patch in picture pixels. Both maps are float32 in [0, 1]."""

    box: Box
    colour: np.ndarray  # (h, w, 3)
    alpha: np.ndarray  # (h, w)

    def change(self, region: np.ndarray) -> np.ndarray:
        """What blending adds to the box's pixels, in their own scale. It is exactly zero under zero alpha."""
        difference = cv2.addWeighted(self.colour, full_scale(region), region, -1, 0, dtype=cv2.CV_32F)
        return cv2.multiply(difference, cv2.merge([self.alpha] * 3), difference)

    def mark(self, matte: np.ndarray, grow: int = 0) -> None:
        """Raise an 8-bit matte to the alpha, rounded up to cover every changed pixel and `grow` more around."""
        level = np.ceil(self.alpha * 255).astype(np.uint8)
        near = cv2.dilate(np.minimum(level, 1), np.ones((2 * grow + 1, 2 * grow + 1), np.uint8))
        matte[self.box] = np.maximum(matte[self.box], np.maximum(level, near))


def place(patch: Patch, matrices: Sequence[np.ndarray], shape: tuple[int, ...]) -> Iterator[Placed]:
    """Patches of one face, carried back through the matrices that their crops were cut with."""
    size = patch.alpha.shape[-1]
    if (native := round(2 / min(map(scale_of, matrices)))) < 0.8 * size:  # a small face: the warp alone would alias
        size = native
    colour, alpha = resized(patch.colour, size), resized(patch.alpha, size)
    left, top, width, height = cv2.boundingRect((alpha.amax(0)[0] > 0).byte().cpu().numpy())
    corners = np.array([(x, y) for x in (left, left + width) for y in (top, top + height)]) * (2 / size) - 1
    boxes = [box_around(transform(corners, invert(matrix)), shape, margin=4) for matrix in matrices]
    to_crops = [pixel_matrix(matrix, size, box) for matrix, box in zip(matrices, boxes, strict=True)]
    extents = [(columns.stop - columns.start, rows.stop - rows.start) for rows, columns in boxes]
    parts = zip(boxes, warped(colour, to_crops, extents, "bicubic"), warped(alpha, to_crops, extents), strict=True)
    return (Placed(box, colour.clip(0, 1, out=colour), alpha.clip(0, 1, out=alpha)) for box, colour, alpha in parts)


def paste(pixels: np.ndarray, placed: Placed) -> None:
    region = pixels[placed.box]
    region[:] = np.rint(region + placed.change(region)).clip(0, full_scale(region))
