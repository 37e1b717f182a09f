"""Laying a rendered patch back into its picture, at the picture's own resolution and depth."""

from dataclasses import dataclass

import cv2
import numpy as np

from swapcli.faces.align import Box, box_around, full_scale, invert, pixel_matrix, scale_of, transform
from swapcli.generators.base import Patch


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


def place(patch: Patch, index: int, matrix: np.ndarray, shape: tuple[int, ...]) -> Placed:
    """One patch of a batch, carried back through the matrix that its crop was cut with."""
    colour = cv2.merge(list(patch.colour[index].cpu().numpy()))
    alpha = patch.alpha[index, 0].cpu().numpy()
    size = len(alpha)
    if (native := round(2 / scale_of(matrix))) < 0.8 * size:  # a small face: the warp alone would alias
        colour, alpha = (cv2.resize(each, (native, native), interpolation=cv2.INTER_AREA) for each in (colour, alpha))
        size = native
    left, top, width, height = cv2.boundingRect((alpha > 0).view(np.uint8))
    corners = np.array([(x, y) for x in (left, left + width) for y in (top, top + height)]) * (2 / size) - 1
    box = box_around(transform(corners, invert(matrix)), shape, margin=4)
    to_crop, extent = pixel_matrix(matrix, size, box), (box[1].stop - box[1].start, box[0].stop - box[0].start)
    colour = cv2.warpAffine(colour, to_crop, extent, None, cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE)
    alpha = cv2.warpAffine(alpha, to_crop, extent, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return Placed(box, colour.clip(0, 1, out=colour), alpha.clip(0, 1, out=alpha))


def paste(pixels: np.ndarray, placed: Placed) -> None:
    region = pixels[placed.box]
    region[:] = np.rint(region + placed.change(region)).clip(0, full_scale(region))
