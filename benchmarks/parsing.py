"""The parser's inner-face IoU on people it was not trained on, its time on one core, and the glasses it finds.

    python benchmarks/parsing.py LABELLED_FOLDER [WEIGHTS]

The folder is the training folder; its index.csv marks the held-out people with partition 1.
"""

import sys
import time
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import torch
from skimage import data

from swapcli.faces.parse import FaceParser
from swapcli.generators.cover import wears_glasses
from swapcli.networks.parser import FACE, Part
from swapcli.resample import resized
from swapcli.runtime import CPU
from swapcli.training.dataset import SIZE, FaceSet
from swapcli.training.recipe import as_images
from swapcli.training.recipes.parser import GLASSES, parts_from
from swapcli.training.sources import VALIDATION, list_photos

INNER_FACE = (1, 2, 4, 5, 6, 7, 10, 11, 12)  # CelebAMask-HQ's classes; glasses are not among them
PHOTOS = [data.coffee(), data.chelsea(), data.rocket(), *(np.dstack([grey()] * 3) for grey in (data.brick, data.coins))]
OTHER_PHOTOS = [
    data.immunohistochemistry(),
    data.retina(),
    *(np.dstack([grey()] * 3) for grey in (data.gravel, data.moon)),
]


def unfamiliar(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Photos of things, cut to a letter, a ring or a horse. Training had none of these surfaces or shapes."""
    photo = PHOTOS[random.integers(len(PHOTOS))]
    top, left = (random.integers(side - SIZE) for side in photo.shape[:2])
    mask, (x, y) = np.zeros((SIZE, SIZE), np.uint8), random.integers(70, 186, 2).tolist()
    match random.integers(3):
        case 0:
            letter = np.zeros((40, 40), np.uint8)
            cv2.putText(letter, str(random.choice(list("AKSWX48"))), (4, 33), cv2.FONT_HERSHEY_SIMPLEX, 1.3, 1, 4)
            mask[y - 60 : y + 60, x - 60 : x + 60] = cv2.resize(letter, (120, 120))
        case 1:
            cv2.circle(mask, (x, y), 38, 1, 22)
        case _:
            mask[y - 60 : y + 60, x - 70 : x + 70] = cv2.resize((~data.horse()).astype(np.uint8), (140, 120))
    return photo[top : top + SIZE, left : left + SIZE], mask > 0


def other(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Further surfaces, cut to a star, a comb or a crescent. No result on these has shaped the training."""
    photo = OTHER_PHOTOS[random.integers(len(OTHER_PHOTOS))]
    top, left = (random.integers(side - SIZE) for side in photo.shape[:2])
    points = (np.mgrid[:SIZE, :SIZE].T - random.integers(70, 186, 2)) @ (1, 1j) * np.exp(1j * random.uniform(0, 7))
    masks = [
        abs(points) < 42 + 18 * np.cos(5 * np.angle(points)),
        (abs(points.real) < 55) & (abs(points.imag) < 40) & ((points.imag > 15) | (points.real % 28 < 14)),
        (abs(points) < 55) & (abs(points - 30) > 45),
    ]
    return photo[top : top + SIZE, left : left + SIZE], masks[random.integers(3)]


def main(folder: str, weights: str | None = None) -> None:
    torch.set_num_threads(1)
    faces, parser = FaceSet(list_photos(folder, Path(), VALIDATION), CPU), FaceParser(CPU, weights)
    assert faces.labels is not None
    random = np.random.default_rng(0)
    for name, occluder in {"plain": None, "occluded": unfamiliar, "other occluders": other}.items():
        scores, seconds = [], []
        for crop, labels in zip(faces.crops, faces.labels, strict=True):
            image, truth = np.array(crop), np.isin(labels, INNER_FACE)
            if occluder:
                surface, mask = occluder(random)
                image[mask], truth[mask] = surface[mask], False
            pixels = as_images(torch.from_numpy(image)[None]).contiguous()
            start = time.perf_counter()
            parts = parser(pixels)
            seconds.append(time.perf_counter() - start)
            found = resized(parts[:, FACE].sum(1, keepdim=True) - parts[:, Part.LENS, None], SIZE)[0, 0].numpy() > 0.5
            scores.append((found & truth).sum() / (found | truth).sum())
        print(f"{name}: IoU {np.mean(scores):.3f} over {len(scores)} faces, {np.median(seconds) * 1000:.1f} ms a face")
    glasses(faces, parser)


def glasses(faces: FaceSet, parser: FaceParser) -> None:
    """How well clear glasses are found, in the photos as they are and at 96 px."""
    assert faces.labels is not None
    # Dark glasses are cover, so their wearers count neither way.
    clear = np.array([(parts_from(labels) == Part.LENS).any() for labels in faces.labels])
    bare = np.array([GLASSES not in labels for labels in faces.labels])
    parsers = {"parser alone": parser.roughly, "with the optician": parser}
    for (name, parse), size in product(parsers.items(), (256, 96)):
        images = (resized(as_images(torch.from_numpy(np.array(crop))[None]).contiguous(), size) for crop in faces.crops)
        found = np.array([wears_glasses(parse(image)).item() > 0.5 for image in images])
        wearers, others = (f"{found[group].sum()} of {group.sum()}" for group in (clear, bare))
        print(f"{name}, {size} px: glasses on {wearers} wearers, and on {others} others")


if __name__ == "__main__":
    main(*sys.argv[1:])
