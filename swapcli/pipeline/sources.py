"""Turning what the user names as a source, or as a reference, into an identity. Each is read once."""

import re
import threading
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from swapcli.errors import NoFaceError, SwapError, UsageError
from swapcli.faces.crops import Crops
from swapcli.faces.select import Source
from swapcli.generators.hidden import to_be_hidden
from swapcli.generators.reframe import arcface_crops
from swapcli.media.formats import pictures_in
from swapcli.pipeline.models import Models
from swapcli.progress import log

RANDOM = "random"
_CANDIDATES = 12


def seed_of(source: Source) -> int | None:
    """The seed in `random:SEED`; None for a path."""
    if not (isinstance(source, str) and source.startswith(f"{RANDOM}:")):
        return None
    if not re.fullmatch(r"[0-9]{1,18}", seed := source.partition(":")[2]):
        raise UsageError(f"{source}: the seed must be a whole number")
    return int(seed)


def target_for(source: Source, crops: Crops) -> Crops:
    """A made-up person is there to hide a real one."""
    return crops if seed_of(source) is None else to_be_hidden(crops)


def files_of(source: Source | None) -> list[Path]:
    if source is None or source == RANDOM or seed_of(source) is not None:
        return []
    return pictures_in(Path(source)) if Path(source).is_dir() else [Path(source)]


def stamp(paths: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Changes whenever one of the files does."""
    found = [(str(path.resolve()), path.stat()) for path in paths if path.exists()]
    return [(name, status.st_size, status.st_mtime_ns) for name, status in found]


class Sources:
    def __init__(self, models: Models) -> None:
        self.models = models
        self._locks = [threading.Lock() for _ in range(64)]  # so that two threads do not read one source
        self._identity = lru_cache(32)(self._identify)
        self._reference = lru_cache(256)(lambda path, _: self._embed(self._photos(path)))

    def identity(self, source: Source) -> Any:
        with self._locks[hash(source) % len(self._locks)]:
            return self._identity(source, tuple(stamp(files_of(source))))

    def reference(self, path: Path) -> np.ndarray:
        """The embedding of the person in a photo or a folder."""
        return self._reference(path, tuple(stamp(files_of(path))))

    def stranger_to(self, photos: Crops, embedding: np.ndarray, random: np.random.Generator) -> str:
        """Of a few made-up people who would suit somebody's head, the one least like that person."""
        invent = self.models.invent
        seeds = invent.seeds_for(photos, random, _CANDIDATES)
        return f"{RANDOM}:{min(seeds, key=lambda seed: embedding @ self._embed([invent(seed)]))}"

    def _identify(self, source: Source, _stamp: object) -> Any:
        if (seed := seed_of(source)) is not None:
            return self.models.generator.identify([self.models.invent(seed)])
        return self.models.generator.identify(list(map(self.models.clean, self._photos(Path(source)))))

    def _embed(self, photos: list[Crops]) -> np.ndarray:
        total = sum(self.models.recogniser.embed_crops(arcface_crops(p.image, p.mesh))[0].cpu().numpy() for p in photos)
        return total / np.linalg.norm(total)

    def _photos(self, source: Path) -> list[Crops]:
        if not (paths := files_of(source)):
            raise SwapError(f"{source}: holds no pictures")
        photos = []
        for path in paths:
            try:
                picture, faces = self.models.read(path)
            except NoFaceError:
                if len(paths) == 1:
                    raise
                log.info(f"{path}: no face, so it is left out.")
                continue
            if len(faces) > 1:
                log.info(f"{path}: {len(faces)} faces; using the largest.")
            photos.append(
                self.models.crop(picture.pixels, max(faces, key=lambda face: face.area_in(picture.pixels.shape)))
            )
        if not photos:
            raise NoFaceError(f"{source}: no face in any of its pictures")
        return photos
