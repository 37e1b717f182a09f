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
# The score that refuses, by NudeNet's class: exposed buttocks, female breast, female genitals, anus, male genitals.
# At its own 0.25 a coffee cup is refused, and a raised hand averages 0.62 as the last class.
THRESHOLDS = {2: 0.5, 3: 0.5, 4: 0.5, 6: 0.5, 14: 0.65}
_BEYOND_DOUBT = 0.75


@cache
def _model() -> InferenceSession:
    return onnx_session(fetch("content"))


def scores(picture: np.ndarray, size: int = SIZE) -> np.ndarray:
    """The best score of each body-part class anywhere in 8-bit RGB (H, W, 3), seen with `size` as its longer side."""
    height, width = picture.shape[:2]
    shrink = size / max(height, width)
    height, width = max(1, round(height * shrink)), max(1, round(width * shrink))
    small = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if shrink < 1 else cv2.INTER_LINEAR)
    padded = np.pad(small, ((0, -height % 32), (0, -width % 32), (0, 0)))  # to the network's stride
    (boxes,) = _model().run(None, {"images": padded.transpose(2, 0, 1)[None].astype(np.float32) / 255})
    return boxes[0, -CLASSES:].max(1)


def check_content(picture: np.ndarray, name: object) -> None:
    """A hand or a blurred background can pass a threshold by chance, so a doubtful score gets three more looks."""
    explicit, limits = list(THRESHOLDS), list(THRESHOLDS.values())
    found = scores(picture)[explicit]
    if (found >= limits).any() and found.max() < _BEYOND_DOUBT:
        views = ((picture[:, ::-1], SIZE), (picture, 256), (picture[:, ::-1], 384))
        found = np.mean([found, *(scores(view, size)[explicit] for view, size in views)], 0)
    if not (found < limits).all():  # written so that a score that is not a number refuses too
        raise ContentRefusedError(f"{name}: refused, because it looks sexually explicit")
