"""Laying a rendered patch back into its picture, at the picture's own resolution and depth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from swapcli.faces.align import Box, box_around, for_plane, full_scale, invert, pixel_matrix, transform
from swapcli.generators.base import Patch
from swapcli.media.video.frame import Frame, to_pq
from swapcli.resample import resized, warped


@dataclass(frozen=True)
class Placed:
    """A patch in picture pixels. Both maps are float32 in [0, 1]."""

    box: Box
    colour: np.ndarray  # (h, w, 3), or (h, w) for one plane
    alpha: np.ndarray  # (h, w)

    def mark(self, matte: np.ndarray, grow: int = 0) -> None:
        """Raise an 8-bit matte to the alpha, rounded up to cover every changed pixel and `grow` more around."""
        level = np.ceil(self.alpha * 255).astype(np.uint8)
        near = cv2.dilate(np.minimum(level, 1), np.ones((2 * grow + 1, 2 * grow + 1), np.uint8))
        matte[self.box] = np.maximum(matte[self.box], np.maximum(level, near))


def _boxes(alpha: Tensor, matrices: Sequence[np.ndarray], shape: tuple[int, ...]) -> list[Box]:
    left, top, width, height = cv2.boundingRect((alpha.amax(0)[0] > 0).byte().cpu().numpy())
    corners = np.array([(x, y) for x in (left, left + width) for y in (top, top + height)]) * (2 / alpha.shape[-1]) - 1
    return [box_around(transform(corners, invert(matrix)), shape, margin=4) for matrix in matrices]


def _carried(maps: Tensor, matrices: Sequence[np.ndarray], boxes: Sequence[Box], mode: str) -> Iterator[np.ndarray]:
    """Maps in [0, 1], back through the matrices that their crops were cut with."""
    size, native = maps.shape[-1], round(2 / np.linalg.norm(np.array(matrices)[..., :2], axis=1).min())
    if native < 0.8 * size:  # a small face: the warp alone would alias
        size = native
    to_crops = [pixel_matrix(matrix, size, box) for matrix, box in zip(matrices, boxes, strict=True)]
    extents = [(columns.stop - columns.start, rows.stop - rows.start) for rows, columns in boxes]
    return (each.clip(0, 1, out=each) for each in warped(resized(maps, size), to_crops, extents, mode))


def place(patch: Patch, matrices: Sequence[np.ndarray], shape: tuple[int, ...]) -> Iterator[Placed]:
    """Patches of one face, in pictures of this shape."""
    boxes = _boxes(patch.alpha, matrices, shape)
    colours = _carried(patch.colour, matrices, boxes, "bicubic")
    return map(Placed, boxes, colours, _carried(patch.alpha, matrices, boxes, "bilinear"))


def paste(pixels: np.ndarray, placed: Placed, white: float | None = None) -> None:
    """Nothing changes under zero alpha."""
    region = pixels[placed.box]
    change = cv2.addWeighted(placed.colour, white or full_scale(region), region, -1, 0, dtype=cv2.CV_32F)
    cv2.multiply(change, cv2.merge([placed.alpha] * 3) if region.ndim == 3 else placed.alpha, change)
    region[:] = np.rint(region + change)


def _in_plane(placed: Placed, scale: np.ndarray) -> tuple[Box, np.ndarray]:
    """Its box and its alpha, in a plane whose height and width are smaller by these factors."""
    start, stop = np.array([(side.start, side.stop) for side in placed.box]).T * scale
    low, high = start.astype(int), np.ceil(stop - 1e-6).astype(int)
    (down, across), (top, left) = scale, start + scale / 2 - 0.5 - low
    alpha = cv2.warpAffine(placed.alpha, np.array([(across, 0, left), (0, down, top)]), (high - low).tolist()[::-1])
    return (slice(low[0], high[0]), slice(low[1], high[1])), alpha


def paste_in_frames(
    frames: Sequence[Frame], patch: Patch, matrices: Sequence[np.ndarray], mattes: Sequence[np.ndarray] = ()
) -> None:
    """Plane by plane, so that colour which is stored small is also warped small. Mattes are like the first plane."""
    for frame in frames:
        frame.stored.make_writable()  # the decoder still predicts from this memory
    frame, white = frames[0], 2 ** frames[0].bits - 1
    full, small, *_ = frame.planes()
    coded = (to_pq(patch.colour) if frame.is_pq else patch.colour).flatten(2)
    to_planes = coded.new_tensor(np.array([invert(each.matrix) for each in frames]) / white).split(1, 1)
    first, *others = (torch.baddbmm(row[..., 3:], row[..., :3], coded).view_as(patch.alpha) for row in to_planes)

    lumas = list(place(Patch(first, patch.alpha), [for_plane(each, frame, full) for each in matrices], full.shape))
    boxes, alphas = zip(*(_in_plane(luma, np.divide(small.shape, full.shape)) for luma in lumas), strict=True)
    matrices = [for_plane(each, frame, small) for each in matrices]
    chromas = (map(Placed, boxes, _carried(each, matrices, boxes, "bicubic"), alphas) for each in others)
    for frame, *layers in zip(frames, lumas, *chromas, strict=True):
        for plane, placed in zip(frame.planes(), layers, strict=False):
            paste(plane, placed, white)
    for matte, luma in zip(mattes, lumas, strict=False):
        luma.mark(matte, grow=2)  # colour is stored for 2 x 2 pixels at a time
