"""Training faces, aligned once and cached, so that training time goes to training."""

import shutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from filelock import FileLock
from PIL import Image

from swapcli.errors import NoFaceError, SwapError
from swapcli.faces.align import alignment, cut, footprint, pixel_matrix, transform
from swapcli.faces.detect import CERTAIN, Detector, whole_picture
from swapcli.files import cache_dir, fingerprint, whole_file
from swapcli.media.content import check_content
from swapcli.media.picture import read_picture
from swapcli.progress import log, progress
from swapcli.runtime import in_parallel
from swapcli.training.sources import Listing, Photo
from swapcli.weights.manifest import fetch

SIZE = 256
_MOST_IN_ALBUMS = 24_000  # photos
_AT_ONCE = 32


class FaceSet:
    """Crops (N, 256, 256, 3), meshes (N, 478, 3) in crop coordinates, person numbers (N,), and any labels."""

    def __init__(self, listing: Listing, device: torch.device) -> None:
        stamps = [(_stamp(photo.path), photo.person, photo.labels and _stamp(photo.labels)) for photo in listing.photos]
        # Names and sizes say which data it is on any machine; the cache also notices an edited file.
        self.fingerprint = fingerprint([(stamp[:2], person) for stamp, person, _ in stamps])
        self.folder = cache_dir("datasets") / fingerprint(stamps, listing.portraits)
        with FileLock(f"{self.folder}.lock"):
            if not (self.folder / "people.npy").exists():
                _prepare(listing, self.folder, device)
        self.people = np.load(self.folder / "people.npy")
        self.crops, self.meshes = self._mapped("crops"), self._mapped("meshes")
        self.labels = self._mapped("labels") if (self.folder / "labels.npy").exists() else None
        self.skipped = len(listing.photos) - len(self)
        if self.skipped:
            log.info(f"Skipped {self.skipped} of {len(listing.photos)} pictures: damaged, faceless or refused.")

    def __len__(self) -> int:
        return len(self.people)

    def _mapped(self, name: str) -> np.ndarray:
        return np.load(self.folder / f"{name}.npy", mmap_mode="r")[: len(self)]

    def column(self, name: str, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Something more about every face, computed once from batches of indices. `name` must cover its inputs."""
        path = self.folder / f"{name}.npy"
        with FileLock(f"{path}.lock"):
            if not path.exists():
                batches = np.split(np.arange(len(self)), range(_AT_ONCE, len(self), _AT_ONCE))
                first = compute(batches[0][:1])
                with whole_file(path) as draft, progress(f"Preparing {name.partition('-')[0]}", "pictures") as update:
                    column = np.lib.format.open_memmap(draft, "w+", first.dtype, (len(self), *first.shape[1:]))
                    for indices, part in zip(batches, in_parallel(compute, batches), strict=True):
                        column[indices] = part
                        update(int(indices[-1]) + 1, len(self))
                    column.flush()
                    del column
        return self._mapped(name)

    @cached_property
    def photos_of(self) -> list[np.ndarray]:
        order = np.argsort(self.people, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.people[order])) + 1)

    def albums(self) -> list[np.ndarray]:
        """The photos of many people, to learn how one person's photos differ. Empty if there are too few."""
        albums = [photos[:20] for photos in self.photos_of if len(photos) > 1]
        albums = albums[: np.searchsorted(np.cumsum([len(photos) for photos in albums]), _MOST_IN_ALBUMS)]
        return albums if len(albums) >= 256 else []

    def pairs(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(P, 2): photos of one person, of which one is in each mask (N,). A few for each photo in the first."""
        return np.array(
            [(a, b) for photos in self.photos_of for a in photos[first[photos]] for b in photos[second[photos]][:4]]
        )

    def another_of(self, index: int, random: np.random.Generator) -> int:
        """Another photo of the same person, or this one if it is their only one."""
        photos = self.photos_of[self.people[index]]
        return int(random.choice(photos[photos != index])) if len(photos) > 1 else index


def _stamp(path: Path) -> tuple[str, int, int]:
    status = path.stat() if path.exists() else None
    return (path.name, status.st_size, status.st_mtime_ns) if status else (path.name, 0, 0)


def _prepare(listing: Listing, folder: Path, device: torch.device) -> None:
    detector = Detector(device)
    shapes = {"crops": ((SIZE, SIZE, 3), np.uint8), "meshes": ((478, 3), np.float32)}
    if all(photo.labels for photo in listing.photos):
        shapes["labels"] = ((SIZE, SIZE), np.uint8)

    def align(photo: Photo) -> dict[str, np.ndarray] | None:
        try:
            return _align(photo, detector, listing.portraits)
        except SwapError:
            return None

    for model in ("mesh", "content"):  # a missing model must not pass for a bad picture
        fetch(model)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    count = len(listing.photos)
    columns = {
        name: np.lib.format.open_memmap(folder / f"{name}.npy", "w+", dtype, (count, *shape))
        for name, (shape, dtype) in shapes.items()
    }
    people: list[str] = []
    with progress("Aligning faces", "pictures") as update:
        for done, (photo, row) in enumerate(zip(listing.photos, in_parallel(align, listing.photos), strict=True)):
            update(done + 1, count)
            if row:
                for name, column in columns.items():
                    column[len(people)] = row[name]
                people.append(photo.person)
    if not people:
        shutil.rmtree(folder)
        raise NoFaceError(f"none of the {count} training pictures shows a usable face")
    for column in columns.values():
        column.flush()
    with whole_file(folder / "people.npy") as draft:  # written last: it marks the folder as complete
        np.save(draft, np.unique(people, return_inverse=True)[1])


def _align(photo: Photo, detector: Detector, portrait: bool) -> dict[str, np.ndarray]:
    pixels = read_picture(photo.path).rgb8()
    if not portrait:
        check_content(pixels, photo.path)
    guess = detector.confirm(pixels, whole_picture(pixels, (1.0,)), least=CERTAIN) if portrait else []
    faces = guess or detector.find(pixels)
    if not faces:
        raise NoFaceError(f"{photo.path}: no face")
    matrix = alignment(faces[0].mesh)
    row = {"crops": cut(pixels, matrix, SIZE), "meshes": transform(faces[0].mesh, matrix)}
    if photo.labels:
        with Image.open(photo.labels) as image:
            labels = np.array(image.resize(pixels.shape[1::-1], Image.Resampling.NEAREST))
        box = footprint(matrix, labels.shape)
        to_crop = pixel_matrix(matrix, SIZE, box)
        row["labels"] = cv2.warpAffine(
            labels[box], to_crop, (SIZE, SIZE), None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE
        )
    return row
