"""Hiding a face that cannot be swapped."""

import cv2
import numpy as np

from swapcli.faces.align import Pixels, box_around
from swapcli.generators.paste import Placed


def concealed(pixels: Pixels, box: np.ndarray) -> Placed:
    """A blur over a box (left, top, right, bottom) and well around it. Only 3 x 3 colours survive."""
    centre, reach = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]).max() * 0.95
    area = box_around(np.array([centre - reach, centre + reach]), pixels.shape)
    region = pixels[area]
    coarse = cv2.resize(region, (3, 3), interpolation=cv2.INTER_AREA)
    rows, columns = np.ogrid[area[0], area[1]]
    distance = np.hypot(columns + 0.5 - centre[0], rows + 0.5 - centre[1]) / reach
    colour = cv2.resize(coarse, region.shape[1::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1)
    return Placed(area, colour, np.clip((1 - distance) / 0.2, 0, 1).astype(np.float32))
