"""Drawing landmarks: the picture that FaceSwapper is guided by, and the overlay of `swapcli faces`."""

from collections.abc import Sequence

import cv2
import numpy as np

from swapcli.faces.align import alignment, footprint, pixel_matrix
from swapcli.faces.mesh import Face
from swapcli.faces.topology import SIXTY_EIGHT

PART_COLOURS = (
    *((0, 0, 0), (255, 190, 120), (255, 140, 60), (120, 220, 255), (0, 90, 255), (120, 60, 0)),
    *((255, 255, 255), (230, 30, 70), (150, 60, 220), (0, 150, 130), (80, 230, 40)),
)
_RED, _GREEN, _BLUE = (255, 0, 0), (0, 128, 0), (0, 0, 255)
_LINE_WIDTH = 2.78  # pixels of 256
_FINER = 4


def draw_lines(lines: Sequence[np.ndarray], size: int) -> np.ndarray:
    """The authors' picture of both eyes, the outer lip and the inner lip: open lines on white, RGB (size, size, 3)."""
    canvas = np.full((size * _FINER, size * _FINER, 3), 255, np.uint8)
    half = _LINE_WIDTH * size / 256 / 2
    for points, colour in zip(lines, (_RED, _RED, _GREEN, _BLUE), strict=True):
        fine = ((points + 0.5) * _FINER - 0.5) * 16
        cv2.polylines(canvas, [fine.round().astype(np.int32)], False, colour, round(2 * half * _FINER) - 1, shift=4)
    return cv2.resize(canvas, (size, size), interpolation=cv2.INTER_AREA)


def landmark_picture(points: np.ndarray, size: int) -> np.ndarray:
    """From 68 points, with integers at pixel centres."""
    return draw_lines([points[36:42], points[42:48], points[48:60], points[60:68]], size)


def annotate(picture: np.ndarray, face: Face, number: int, parts: np.ndarray) -> None:
    """Draw a face's parsing (128, 128), landmarks, box and number onto 8-bit RGB."""
    matrix = alignment(face.mesh)
    box = footprint(matrix, picture.shape)
    region = picture[box]
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    shown = cv2.warpAffine(
        parts.astype(np.uint8), pixel_matrix(matrix, len(parts), box), region.shape[1::-1], flags=flags
    )
    colours = np.array(PART_COLOURS, np.uint8).take(shown.astype(int), axis=0)
    np.copyto(region, cv2.addWeighted(region, 0.65, colours, 0.35, 0), where=shown[..., None] > 0)

    weight = max(1, round(face.size / 200))
    for x, y in face.mesh[SIXTY_EIGHT, :2].astype(int).tolist():
        cv2.circle(picture, (x, y), weight, (255, 255, 255), -1, cv2.LINE_AA)
    left, top, right, bottom = face.box.astype(int).tolist()
    cv2.rectangle(picture, (left, top), (right, bottom), (255, 220, 0), weight)
    origin = (max(left, 0), max(top - 4 * weight, 18 * weight))
    for colour, thickness in (((0, 0, 0), 4 * weight), ((255, 220, 0), 2 * weight)):
        cv2.putText(
            picture, str(number), origin, cv2.FONT_HERSHEY_SIMPLEX, 0.7 * weight, colour, thickness, cv2.LINE_AA
        )
