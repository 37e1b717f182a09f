"""Whether likeness to the source rises at every step of a progressive run, judged by dlib.

python benchmarks/progressive.py PAIRS.csv...
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from swapcli import Swapper, read_pairs
from swapcli.evaluation.judges import choose_judge
from swapcli.runtime import CPU

PAIRS = 20  # the first of each file
JUDGE, READER = choose_judge("dlib", CPU), Swapper("mesh", device="cpu").models


def embedding(path: Path) -> np.ndarray:
    picture, faces = READER.read(path)
    return JUDGE.embed(picture.rgb8(), max(faces, key=lambda face: face.area_in(picture.pixels.shape)))


def distances(swapper: Swapper, source: Path, target: Path) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        steps = [embedding(path) for path in swapper.progressive(source, target, folder)]
    return np.linalg.norm(np.array(steps) - embedding(source), axis=1)


def main(*files: str) -> None:
    pairs = [pair for file in files for pair in read_pairs(file)[:PAIRS]]
    for generator in ("faceswapper", "transformer"):
        swapper = Swapper(generator)
        runs = np.array([distances(swapper, pair.source, pair.target) for pair in pairs])
        changes = np.diff(runs)
        print(f"{generator}: mean distance at each step {runs.mean(0).round(3)}")
        print(f"  closer at every step in {(changes < 0).all(1).sum()} of {len(runs)} runs; worst {changes.max():+.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
