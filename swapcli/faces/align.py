"""Five-point alignment: the one crop that photos, video, training and evaluation share.

Picture coordinates are in pixels, with (0, 0) at the top-left pixel's corner. Crop coordinates run from
-1 to 1 across the crop at any resolution, as `grid_sample` has them. A matrix (2, 3) maps picture to crop.
"""

import cv2
import numpy as np

from swapcli.faces.topology import FIVE_POINTS
from swapcli.media.video.frame import Frame

_ARCFACE_PIXELS = np.array([(38.29, 51.70), (73.53, 51.50), (56.03, 71.74), (41.55, 92.37), (70.73, 92.20)])
TEMPLATE = (_ARCFACE_PIXELS * 1.75 + (30, 34)) / 128 - 1
ARCFACE_TEMPLATE = (_ARCFACE_PIXELS + 0.5) / 56 - 1

Pixels = np.ndarray | Frame  # RGB (H, W, 3)
Box = tuple[slice, slice]  # rows, columns


def full_scale(pixels: np.ndarray) -> float:
    """The value of white."""
    return 1.0 if pixels.dtype.kind == "f" else float(np.iinfo(pixels.dtype).max)


def similarity(points: np.ndarray, onto: np.ndarray) -> np.ndarray:
    """The least-squares turn, scale and shift (2, 3) that takes points (N, 2) onto others."""
    source, target = points @ (1, 1j), onto @ (1, 1j)
    centred = source - source.mean()
    turn = np.vdot(centred, target) / np.vdot(centred, centred).real
    shift = target.mean() - turn * source.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def five_points(mesh: np.ndarray) -> np.ndarray:
    return mesh[np.array(FIVE_POINTS), :2].mean(1)


def alignment(mesh: np.ndarray, template: np.ndarray = TEMPLATE) -> np.ndarray:
    return similarity(five_points(mesh), template)


def scale_of(matrix: np.ndarray) -> float:
    return float(np.hypot(*matrix[0, :2]))


def invert(matrix: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.vstack([matrix, np.eye(len(matrix) + 1)[-1]]))[:-1]


def transform(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Move points (N, 2) or (N, 3); depth is scaled along."""
    moved = np.hstack([points[:, :2] @ matrix[:, :2].T + matrix[:, 2], points[:, 2:] * scale_of(matrix)])
    return moved.astype(np.float32)


def box_around(points: np.ndarray, shape: tuple[int, ...], margin: float = 0) -> Box:
    """The part of a picture that holds the points (N, 2): at least one pixel, even if they lie outside."""
    limit = np.array([shape[1], shape[0]])
    low = np.clip(np.floor(points.min(0) - margin), 0, limit - 1).astype(int)
    high = np.clip(np.ceil(points.max(0) + margin), low + 1, limit).astype(int)
    return slice(int(low[1]), int(high[1])), slice(int(low[0]), int(high[0]))


def footprint(matrix: np.ndarray, shape: tuple[int, ...]) -> Box:
    """The part of a picture that a crop is made from."""
    return box_around(transform(np.array([(-1, -1), (1, -1), (-1, 1), (1, 1)]), invert(matrix)), shape, margin=2)


def pixel_matrix(matrix: np.ndarray, size: int, box: Box, shrink: int = 1) -> np.ndarray:
    """OpenCV's form: from pixel indices of the box, shrunk by a factor, to pixel indices of the crop."""
    linear = matrix[:, :2] * (size / 2)
    first_centre = np.array([box[1].start, box[0].start]) + shrink / 2
    return np.column_stack([linear * shrink, linear @ first_centre + (matrix[:, 2] + 1) * size / 2 - 0.5])


def cut(pixels: Pixels, matrix: np.ndarray, size: int, interpolation: int = cv2.INTER_CUBIC) -> np.ndarray:
    """The crop (size, size, C). Beyond the picture's edge its last pixels repeat."""
    if isinstance(pixels, Frame):  # cut its planes as they are stored, and convert only the crop
        planes = pixels.planes()[:3]  # colour that is stored small is too smooth to need the better filter
        filters = [interpolation if plane.shape == planes[0].shape else cv2.INTER_LINEAR for plane in planes]
        cuts = (cut_plane(pixels, plane, matrix, size, how) for plane, how in zip(planes, filters, strict=True))
        return pixels.to_rgb(list(cuts))
    box = footprint(matrix, pixels.shape)
    region = pixels[box]
    # A warp alone would alias. Shrinking by a whole factor first is both enough and fast.
    factor = min(int(0.55 + 2 / (scale_of(matrix) * size)), *region.shape[:2])
    if factor > 1:
        height, width = (side // factor for side in region.shape[:2])
        region = cv2.resize(region[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA)
    if region.ndim == 2 and interpolation == cv2.INTER_CUBIC:  # faster than whole numbers
        region = region.astype(np.float32)
    to_crop = pixel_matrix(matrix, size, box, max(factor, 1))
    return cv2.warpAffine(region, to_crop, (size, size), flags=interpolation, borderMode=cv2.BORDER_REPLICATE)


def cut_plane(frame: Frame, plane: np.ndarray, matrix: np.ndarray, size: int, interpolation: int) -> np.ndarray:
    return cut(plane, for_plane(matrix, frame, plane), size, interpolation)


def for_plane(matrix: np.ndarray, frame: Frame, plane: np.ndarray) -> np.ndarray:
    """A frame's matrix as that of one of its planes, which may be stored smaller than it is shown."""
    return matrix * (frame.shape[1] / plane.shape[1], frame.shape[0] / plane.shape[0], 1)
