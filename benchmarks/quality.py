"""Identity, pose and expression of each generator on pairs files, judged by dlib.

    python benchmarks/quality.py PAIRS.csv... [--generator NAME]... [--sheets FOLDER]

All files together are then split by the angle between the two heads, and by the lightness of the darker face.
"""

import argparse
from functools import cache
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch

from swapcli import Swapper
from swapcli.evaluation import measures, report
from swapcli.evaluation.run import Row, evaluate
from swapcli.faces.crops import as_pixels
from swapcli.networks.parser import SIZE, Part
from swapcli.resample import resized

COLUMNS = ("failures", "identity_distance", "match", "pose_error", "expression_error")
GROUPS = {"degrees apart": (0, 15, 30, 180), "skin L*": (0, 50, 60, 100)}
READER = Swapper("mesh", device="cpu").models


@cache
def describe(path: Path) -> tuple[torch.Tensor, float]:
    """The largest face's mesh in its aligned crop, and the median CIE lightness of its skin."""
    picture, faces = READER.read(path)
    crop = READER.crop(picture.pixels, max(faces, key=lambda face: face.area_in(picture.pixels.shape)))
    lightness = cv2.cvtColor(as_pixels(resized(crop.image, SIZE)[0]), cv2.COLOR_RGB2Lab)[..., 0] / 2.55
    return crop.mesh, float(np.median(lightness[crop.parts[0, Part.SKIN].numpy() > 0.5]))


def break_down(rows: list[Row]) -> None:
    pairs = [(describe(row.job.source), describe(row.job.target)) for row in rows]
    values = {
        "degrees apart": np.array([measures.pose_error(source[0], target[0]) for source, target in pairs]),
        "skin L*": np.array([min(source[1], target[1]) for source, target in pairs]),
    }
    scores = np.array([[row.scores[name] for name in ("identity_distance", "pose_error")] for row in rows])
    for name, edges in GROUPS.items():
        for low, high in pairwise(edges):
            inside = scores[(values[name] >= low) & (values[name] < high)]
            identity, pose = inside.mean(0)
            print(f"  {name} {low}-{high}: {len(inside)} pairs, identity {identity:.3f}, pose {pose:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, nargs="+")
    parser.add_argument("--generator", action="append")
    parser.add_argument("--sheets", type=Path, help="write a contact sheet of each run here")
    arguments = parser.parse_args()
    print("generator", "pairs", *COLUMNS, sep="\t")
    for generator in arguments.generator or ("mesh", "transformer", "faceswapper"):
        swapper, rows = Swapper(generator), []
        for pairs in arguments.pairs:
            found = evaluate(swapper, pairs, judge="dlib")
            values = (found.summary[name] for name in COLUMNS)
            print(generator, pairs.name, *(value if value is None else round(value, 3) for value in values), sep="\t")
            rows += [row for row in found.rows if not row.error]
            if arguments.sheets:
                report.write(found, arguments.sheets / f"{generator}-{pairs.stem}")
        break_down(rows)


if __name__ == "__main__":
    main()
