"""A recogniser's accuracy on balanced pairs of CelebA-HQ's validation people.

    python benchmarks/verification.py ROOT [RECOGNIZER]

As on LFW, each tenth of the pairs is scored at the threshold that is best for the other nine.
"""

import sys
from pathlib import Path

import numpy as np

from swapcli.faces.mesh import Face
from swapcli.faces.recognise import SAME_PERSON, SURELY_SAME, Recogniser
from swapcli.runtime import CPU
from swapcli.training.dataset import SIZE, FaceSet
from swapcli.training.sources import VALIDATION, list_photos

PAIRS = 3000  # of each kind


def main(root: str, choice: str | None = None) -> None:
    faces, recogniser = FaceSet(list_photos("celeba-hq", Path(root), VALIDATION), CPU), Recogniser(CPU, choice)

    def embed(indices: np.ndarray) -> np.ndarray:
        meshes = (faces.meshes[indices] + (1, 1, 0)) * (SIZE / 2)
        return np.concatenate(
            [recogniser.embed(faces.crops[i], [Face(m, 0)]) for i, m in zip(indices, meshes, strict=True)]
        )

    embeddings = faces.column(f"embeddings-{recogniser.model.key}", embed)
    random = np.random.default_rng(0)
    firsts = random.choice(np.concatenate([photos for photos in faces.photos_of if len(photos) > 1]), PAIRS)
    same = np.array([embeddings[i] @ embeddings[faces.another_of(i, random)] for i in firsts])
    strangers = [random.choice(np.flatnonzero(faces.people != faces.people[i])) for i in firsts]
    different = (embeddings[firsts] * embeddings[strangers]).sum(1)

    thresholds = np.linspace(0, 1, 201)[:, None]
    right = ((same > thresholds).astype(float) + (different <= thresholds)).reshape(len(thresholds), 10, -1).mean(2) / 2
    accuracy = np.mean([right[(right.sum(1) - right[:, fold]).argmax(), fold] for fold in range(10)])
    best = thresholds[right.sum(1).argmax(), 0]
    print(f"{recogniser.model.name}: {accuracy:.1%} on {2 * PAIRS} pairs, best cosine {best:.2f}")
    for cosine in (SAME_PERSON, SURELY_SAME):
        print(f"  above {cosine}: same {(same > cosine).mean():.1%}, strangers {(different > cosine).mean():.2%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
