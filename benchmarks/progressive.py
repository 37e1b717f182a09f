"""Whether likeness to the source rises at every step of a progressive run, judged by dlib.

python benchmarks/progressive.py PAIRS.csv...
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from judged import embedding

from swapcli import Swapper, read_pairs

PAIRS = 20  # the first of each file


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
