"""What the networks add: swaps without the correspondence, spotter, restorer, retoucher, polisher or sketch.

    python benchmarks/ablations.py ROOT PAIRS.csv...

The same-person pairs are drawn from the test partition of CelebA-HQ, under ROOT.
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from swapcli import Swapper
from swapcli.evaluation.run import evaluate
from swapcli.generators.testimony import Testimony
from swapcli.networks.transformer import transfer
from swapcli.runtime import CPU, Engine
from swapcli.training.sources import list_photos

PEOPLE = 80


def same_person_pairs(root: Path) -> Path:
    albums = defaultdict(list)
    for photo in list_photos("celeba-hq", root.resolve(), "2").photos:
        albums[photo.person].append(photo.path)
    random = np.random.default_rng(0)
    pairs = [random.choice(album, 2, replace=False) for album in albums.values() if len(album) > 1][:PEOPLE]
    path = Path(tempfile.mkdtemp(), "same.csv")
    path.write_text("source,target\n" + "".join(f"{source},{target}\n" for source, target in pairs))
    return path


def unmatched(keep_prior: bool) -> Swapper:
    """The transformer with its learnt logits at zero. Without the prior too, every token gets the source's mean."""
    swapper = Swapper("transformer", device="cpu")
    generator = swapper.models.generator
    network = generator.engine.build()
    prior = network.prior if keep_prior else None
    network.transfer = lambda query, key, values: transfer(0 * query, key, values, prior)
    generator.engine = Engine("", lambda: network, CPU, export=False)
    return swapper


def unretouched(swapper: Swapper) -> Swapper:
    swapper.models.generator.retouch = lambda layers, draft, description: draft
    return swapper


def unpolished(swapper: Swapper) -> Swapper:
    swapper.models.generator.polish = lambda layers, correction: correction
    return swapper


class Unsketched(NamedTuple):
    testimony: Testimony

    def __call__(self, *_: object) -> torch.Tensor:
        return torch.zeros(1, 4, 2, 2)


def unsketched(swapper: Swapper) -> Swapper:
    swapper.models.generator.sketch = Unsketched(swapper.models.generator.sketch.testimony)
    return swapper


def unrestored() -> Swapper:
    swapper = Swapper("transformer")
    swapper.models.generator.restore = lambda appearance: appearance
    return swapper


def unspotted() -> Swapper:
    swapper = Swapper("transformer")
    swapper.models.clean = lambda photo: photo
    return swapper


def plain_render() -> Swapper:
    swapper = unsketched(unpolished(unretouched(Swapper("faceswapper", device="cpu"))))
    swapper.models.generator.engine = lambda code, target, *_: [torch.zeros_like(target)]
    return swapper


def main(root: str, *files: str) -> None:
    same = same_person_pairs(Path(root))
    for name, swapper in {
        "mesh": Swapper("mesh"),
        "transformer": Swapper("transformer"),
        "transformer, not retouched": unretouched(Swapper("transformer")),
        "transformer, not restored": unrestored(),
        "transformer, not sketched": unsketched(Swapper("transformer")),
        "transformer, not polished": unpolished(Swapper("transformer")),
        "transformer, fixed correspondence": unmatched(keep_prior=True),
        "transformer, no correspondence": unmatched(keep_prior=False),
    }.items():
        found = evaluate(swapper, same, judge="dlib").summary
        print(f"{name}: same-person error {found['same_person_error']:.4f} on {found['same_person_pairs']} pairs")
    for name, swapper in {
        "transformer, not retouched": unretouched(Swapper("transformer")),
        "transformer, not restored": unrestored(),
        "transformer, not sketched": unsketched(Swapper("transformer")),
        "transformer, not spotted": unspotted(),
        "faceswapper, not retouched": unretouched(Swapper("faceswapper")),
        "faceswapper, not sketched": unsketched(Swapper("faceswapper")),
        "plain render of FaceSwapper's code": plain_render(),
    }.items():
        for file in map(Path, files):
            found = evaluate(swapper, file, judge="dlib").summary
            print(f"{name}, {file.name}: identity {found['identity_distance']:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
