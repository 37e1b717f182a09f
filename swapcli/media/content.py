"""The check that refuses sexually explicit input. Nothing turns it off."""

from functools import cache

import cv2
import numpy as np
from onnxruntime import InferenceSession

from swapcli.errors import ContentRefusedError
from swapcli.runtime import onnx_session
from swapcli.weights.manifest import fetch

SIZE = 320
CLASSES = 18
EXPLICIT = (2, 3, 4, 6, 14)  # NudeNet's exposed buttocks, female breast, genitals and anus
THRESHOLD = 0.5  # at NudeNet's own 0.25, a coffee cup is refused


@cache
def _model() -> InferenceSession:
    return onnx_session(fetch("content"))


def scores(picture: np.ndarray) -> np.ndarray:
    """The best score of each body-part class anywhere in 8-bit RGB (H, W, 3)."""
    height, width = picture.shape[:2]
    shrink = SIZE / max(height, width)
    height, width = max(1, round(height * shrink)), max(1, round(width * shrink))
    small = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if shrink < 1 else cv2.INTER_LINEAR)
    padded = np.pad(small, ((0, -height % 32), (0, -width % 32), (0, 0)))  # to the network's stride
    (boxes,) = _model().run(None, {"images": padded.transpose(2, 0, 1)[None].astype(np.float32) / 255})
    return boxes[0, -CLASSES:].max(1)


def check_content(picture: np.ndarray, name: object) -> None:
    # Written so that a score that is not a number refuses too.
    if not scores(picture)[list(EXPLICIT)].max() < THRESHOLD:
        raise ContentRefusedError(f"{name}: refused, because it looks sexually explicit")
