"""dlib's embedding of the largest face in a file."""

from pathlib import Path

import numpy as np

from swapcli import Swapper
from swapcli.evaluation.judges import choose_judge
from swapcli.runtime import CPU

JUDGE, READER = choose_judge("dlib", CPU), Swapper("mesh", device="cpu").models


def embedding(path: Path) -> np.ndarray:
    picture, faces = READER.read(path)
    return JUDGE.embed(picture.rgb8(), max(faces, key=lambda face: face.area_in(picture.pixels.shape)))
