"""Laying a rendered patch back into its picture, at the picture's own resolution and depth."""

from dataclasses import dataclass

import cv2
import numpy as np

from swapcli.faces.align import Box, box_around, full_scale, invert, pixel_matrix, transform
from swapcli.generators.base import Patch


@dataclass(frozen=True)
class Placed:
    """A patch in picture pixels. Both maps are float32 in [0, 1]."""

    box: Box
    colour: np.ndarray  # (h, w, 3)
    alpha: np.ndarray  # (h, w)

    def over(self, region: np.ndarray) -> np.ndarray:
        """Blend it over the box's pixels. Those under zero alpha come back exactly as they were."""
        white = full_scale(region)
        blended = cv2.blendLinear(
            self.colour * np.float32(white), region.astype(np.float32), self.alpha, 1 - self.alpha
        )
        blended = blended if white == 1 else np.rint(blended).clip(0, white).astype(region.dtype)
        np.copyto(blended, region, where=self.alpha[..., None] == 0)
        return blended

    def mark(self, matte: np.ndarray, grow: int = 0) -> None:
        """Raise an 8-bit matte to the alpha. It rounds up, so that it covers every changed pixel, and `grow` more around."""
        level = np.ceil(self.alpha * 255).astype(np.uint8)
        near = cv2.dilate(np.minimum(level, 1), np.ones((2 * grow + 1, 2 * grow + 1), np.uint8))
        matte[self.box] = np.maximum(matte[self.box], np.maximum(level, near))


def place(patch: Patch, index: int, matrix: np.ndarray, shape: tuple[int, ...]) -> Placed:
    """One patch of a batch, carried back through the matrix that its crop was cut with."""
    colour = patch.colour[index].permute(1, 2, 0).contiguous().cpu().numpy()
    alpha = patch.alpha[index, 0].cpu().numpy()
    size = len(alpha)
    left, top, width, height = cv2.boundingRect((alpha > 0).view(np.uint8))
    corners = np.array([(x, y) for x in (left, left + width) for y in (top, top + height)]) * (2 / size) - 1
    box = box_around(transform(corners, invert(matrix)), shape, margin=4)
    to_crop, extent = pixel_matrix(matrix, size, box), (box[1].stop - box[1].start, box[0].stop - box[0].start)
    colour = cv2.warpAffine(colour, to_crop, extent, None, cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE)
    alpha = cv2.warpAffine(alpha, to_crop, extent, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return Placed(box, colour.clip(0, 1), alpha.clip(0, 1))


def paste(pixels: np.ndarray, placed: Placed) -> None:
    pixels[placed.box] = placed.over(pixels[placed.box])
