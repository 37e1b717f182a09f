"""More labels for the optician, since few labelled faces wear glasses.

    python -m swapcli.training.label_glasses LABELLED ROOT OUTPUT

A small head on DINOv2's features learns glasses from LABELLED. It then labels those of CelebA-HQ's other training
faces where the parser suspects any, and OUTPUT gets both sets. Their other classes are the parser's.
"""

import csv
import shutil
from pathlib import Path
from typing import cast

import cv2
import numpy as np
import timm
import torch
import torch.nn.functional as F
import typer
from PIL import Image
from timm.models import VisionTransformer
from torch import Tensor, nn

from swapcli.cli.console import one_error
from swapcli.faces.glasses import grown
from swapcli.faces.parse import FaceParser
from swapcli.media.table import read_table
from swapcli.networks.optician import SMALLEST
from swapcli.networks.parser import Part
from swapcli.networks.segmenter import unit
from swapcli.progress import progress
from swapcli.resample import resized
from swapcli.runtime import CPU
from swapcli.training import augment
from swapcli.training.dataset import SIZE, FaceSet
from swapcli.training.recipe import as_images
from swapcli.training.recipes.parser import CELEBAMASK, GLASSES
from swapcli.training.sources import TRAIN, Listing, list_photos

BAND = np.s_[..., 76:164, 32:224]  # of a crop: 11 by 24 of DINOv2's patches
_COLUMNS = "file", "identity", "partition"
_DINO = "vit_small_patch14_dinov2.lvd142m"
_SUSPECTS = 2400
_VIEWS = 4  # of each labelled wearer
_STEPS = 900
_VALUES = np.array([CELEBAMASK.get(part, [0])[0] for part in Part], np.uint8)


class Features:
    def __init__(self) -> None:
        self.dino = cast(VisionTransformer, timm.create_model(_DINO, pretrained=True, img_size=(154, 336)).eval())

    @torch.no_grad()
    def __call__(self, crops: np.ndarray) -> tuple[Tensor, Tensor]:
        """Each crop's band, and two layers' features of it."""
        bands, features = (as_images(torch.from_numpy(crops))[BAND] - 0.45) / 0.225, []
        with progress("Reading faces", "pictures") as update:
            for some in bands.split(16):
                some = F.interpolate(some, scale_factor=14 / 8, mode="bicubic")
                layers = self.dino.forward_intermediates(
                    some, [3, 7], norm=True, stop_early=True, intermediates_only=True
                )
                features.append(torch.cat(cast(list[Tensor], layers), 1).half())
                update(16 * len(features), len(bands))
        return bands, torch.cat(features)


class Head(nn.Module):
    """The logit of glasses at each pixel of a band. The features say where they are, and the pixels where they end."""

    def __init__(self) -> None:
        super().__init__()
        self.coarse = nn.Sequential(nn.Dropout2d(0.2), unit(768, 64, 1), unit(64, 64), nn.Conv2d(64, 256, 1))
        self.edges = unit(3, 16, 4, 2)
        self.fine = nn.Sequential(unit(32, 16), unit(16, 16), nn.Conv2d(16, 1, 1))

    def forward(self, bands: Tensor, features: Tensor) -> Tensor:
        both = torch.cat([F.pixel_shuffle(self.coarse(features.float()), 4), self.edges(bands)], 1)
        return F.interpolate(self.fine(both), scale_factor=2, mode="bilinear")[:, 0]


def suspicion(faces: FaceSet, parser: FaceParser) -> np.ndarray:
    def area(indices: np.ndarray) -> np.ndarray:
        parts = parser.roughly(as_images(torch.from_numpy(faces.crops[indices])))[..., 46:72, 36:92]
        return (parts[:, Part.LENS] + 0.3 * parts[:, Part.COVER]).sum((1, 2)).numpy()

    return faces.column(f"suspicion-{parser.engine.key[:16]}", area)


def taught(faces: FaceSet, parser: FaceParser, features: Features) -> Head:
    assert faces.labels is not None
    random, wears = np.random.default_rng(0), np.array([(labels[BAND] == GLASSES).any() for labels in faces.labels])
    bare = [index for index in np.argsort(-suspicion(faces, parser)) if not wears[index]]
    crops, masks = [], []
    for index in [*np.flatnonzero(wears).repeat(_VIEWS), *bare[: 3 * wears.sum()]]:
        matrix = augment.jitter(random, 0.03)
        crop = augment.relight(augment.warp(faces.crops[index], matrix, SIZE), random, 0.5)
        crops.append(augment.degrade(crop, random, 0.15))
        masks.append(augment.warp(faces.labels[index], matrix, SIZE, cv2.INTER_NEAREST)[BAND] == GLASSES)
    (bands, seen), wanted, head = features(np.stack(crops)), torch.from_numpy(np.stack(masks)).float(), Head()
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, _STEPS)
    for rows in torch.randint(len(bands), (_STEPS, 16)):
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(head(bands[rows], seen[rows]), wanted[rows]).backward()
        optimiser.step()
        schedule.step()
    return head.eval()


def labels_for(parts: Tensor, glasses: Tensor) -> np.ndarray | None:
    """CelebAMask-HQ's classes, from the parser's chances (11, 256, 256) and the head's; None if it is in doubt."""
    found = glasses > 0.5
    worn = found.sum() > SMALLEST and glasses[found].mean() > 0.88
    if not worn and found.sum() > 40:
        return None
    labels = parts.argmax(0)
    labels[labels == Part.LENS] = Part.SKIN
    if worn:  # what the parser has for cover there is the frame's edge
        labels[BAND][(labels[BAND] == Part.COVER) & (grown(glasses[None, None], 4)[0, 0] > 0.5)] = Part.SKIN
        labels[BAND][found & (labels[BAND] != Part.EYE)] = Part.LENS
    return _VALUES[_tidied(labels.numpy())]


def _tidied(parts: np.ndarray) -> np.ndarray:
    """Without the parser's specks of cover, eyes that it guessed behind dark glasses, or holes in the lenses."""
    parts[_specks(parts == Part.COVER, 500) | _specks(parts == Part.EYE, 25)] = Part.SKIN
    parts[_specks(parts != Part.LENS, 500) & (parts != Part.EYE)] = Part.LENS
    return parts


def _specks(mask: np.ndarray, fewest: int) -> np.ndarray:
    pieces = cv2.connectedComponents(mask.astype(np.uint8))[1].astype(int)
    return mask & (np.bincount(pieces.ravel()) < fewest)[pieces]


def main(labelled: str, root: str, output: str) -> None:
    torch.manual_seed(0)
    index = [row for _, row in read_table(Path(labelled, "index.csv"), _COLUMNS)]
    folder, parser, features = Path(shutil.copytree(labelled, output)), FaceParser(CPU), Features()
    names, held_out = {row["file"] for row in index}, {row["identity"] for row in index if row["partition"] != TRAIN}
    photos = list_photos("celeba-hq", Path(root)).photos
    photos = [photo for photo in photos if photo.path.name not in names and photo.person not in held_out]
    others = FaceSet(Listing(photos, portraits=True), CPU)
    head = taught(FaceSet(list_photos(labelled, Path()), CPU), parser, features)
    crops = others.crops[np.argsort(-suspicion(others, parser))[:_SUSPECTS]]
    rows = [[row[column] for column in _COLUMNS] for row in index]
    with torch.no_grad():
        for number, (crop, band, seen) in enumerate(zip(crops, *features(crops), strict=True)):
            parts = resized(parser.roughly(as_images(torch.from_numpy(crop)[None])), SIZE)[0]
            if (labels := labels_for(parts, head(band[None], seen[None])[0].sigmoid())) is not None:
                name = f"model-labelled-{number}"
                Image.fromarray(crop).save(folder / "images" / f"{name}.png")
                Image.fromarray(labels).save(folder / "labels" / f"{name}.png")
                rows.append([f"{name}.png", name, TRAIN])
    with (folder / "index.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([_COLUMNS, *rows])


if __name__ == "__main__":
    with one_error():
        typer.run(main)
