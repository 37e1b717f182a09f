"""How far made-up people are from the faces that they hide, judged by dlib.

python benchmarks/strangers.py FOLDER PAIRS.csv...

The results stay in FOLDER, to be looked at.
"""

import sys
from pathlib import Path

import numpy as np
from judged import JUDGE, embedding

from swapcli import Swapper, read_pairs

TARGETS = 50  # the first of each file


def main(folder: str, *files: str) -> None:
    swapper, targets = Swapper(), [pair.target for file in files for pair in read_pairs(file)[:TARGETS]]
    originals = [embedding(target) for target in targets]
    for name, source in (("chosen", "random"), ("seeded", "random:{}")):
        distances = []
        for number, target in enumerate(targets):
            swapper.swap(source.format(number), target, output := Path(folder, f"{name}-{number}.png"))
            distances.append(np.linalg.norm(embedding(output) - originals[number]))
        matches = (np.array(distances) < JUDGE.threshold).sum()
        print(f"{name}: mean {np.mean(distances):.3f}, least {min(distances):.3f}, {matches} of {len(targets)} match")


if __name__ == "__main__":
    main(*sys.argv[1:])
