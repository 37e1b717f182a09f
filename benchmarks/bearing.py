"""Pose and expression errors by dlib's 68 landmarks, as a check on the mesh model's, which training uses too.

python benchmarks/bearing.py PAIRS.csv... [--weights FILE]...
"""

import argparse
from importlib.util import find_spec
from pathlib import Path

import dlib
import numpy as np

from swapcli import Choice, Look, Swapper, read_pairs
from swapcli.faces.align import alignment, cut, transform
from swapcli.faces.topology import SIXTY_EIGHT
from swapcli.pipeline.photo import Photos

MODELS = Path(find_spec("face_recognition_models").origin).with_name("models")
LANDMARKS = dlib.shape_predictor(str(MODELS / "shape_predictor_68_face_landmarks.dat"))
GAPS = np.array([(62, 66), (37, 41), (44, 46), (48, 54), (51, 57), (36, 45)])  # the last is the span of the eyes
RIGID = [0, 1, 15, 16, 27, 28, 29, 30, 33, 36, 39, 42, 45]


def bearing(crop: np.ndarray, model: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation that projects the 3D points `model` (68, 3) onto dlib's in the crop, and dlib's gaps."""
    (left, top), (right, bottom) = model[:, :2].min(0).astype(int), model[:, :2].max(0).astype(int)
    points = np.array([(p.x, p.y) for p in LANDMARKS(crop, dlib.rectangle(left, top, right, bottom)).parts()])
    camera = np.linalg.lstsq(*(each[RIGID] - each[RIGID].mean(0) for each in (model, points)))[0]
    first, _, second = np.linalg.svd(camera.T, full_matrices=False)
    rows = first @ second
    lengths = np.linalg.norm(points[GAPS[:, 0]] - points[GAPS[:, 1]], axis=1)
    return np.vstack([rows, np.cross(*rows)]), 100 * lengths[:-1] / lengths[-1]


def errors(photos: Photos, source: Path, target: Path) -> tuple[float, float]:
    picture, faces, chosen = photos.choose(source, target)
    mesh = faces[next(iter(chosen))].mesh
    matrix = alignment(mesh)
    model = (transform(mesh, matrix)[list(SIXTY_EIGHT)] + 1) * 256
    turn, gaps = bearing(cut(picture.rgb8(), matrix, 512), model)
    photos.swap(picture, faces, chosen)
    new_turn, new_gaps = bearing(cut(picture.rgb8(), matrix, 512), model)
    return np.degrees(np.arccos(min(1, (np.trace(turn @ new_turn.T) - 1) / 2))), np.abs(new_gaps - gaps).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, nargs="+")
    parser.add_argument("--weights", action="append", help="instead of the shipped generators")
    arguments = parser.parse_args()
    choices = [{"weights": file} for file in arguments.weights or ()]
    for choice in choices or [{"generator": name} for name in ("mesh", "transformer", "faceswapper")]:
        swapper = Swapper(**choice)
        photos = Photos(swapper.models, swapper.sources, Choice(), Look())
        for file in arguments.pairs:
            pose, expression = np.mean([errors(photos, pair.source, pair.target) for pair in read_pairs(file)], 0)
            print(*choice.values(), f"{file.name}: pose {pose:.2f}, expression {expression:.2f}")


if __name__ == "__main__":
    main()
