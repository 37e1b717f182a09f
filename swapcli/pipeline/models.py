"""The models of a job. Each loads once, when it is first needed."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from swapcli.errors import NoFaceError
from swapcli.faces.crops import Crops, crop_faces, crop_size
from swapcli.faces.detect import Detector
from swapcli.faces.mesh import Face
from swapcli.faces.parse import FaceParser
from swapcli.faces.recognise import Recogniser
from swapcli.generators.base import Generator
from swapcli.generators.catalogue import choose_weights, load_generator
from swapcli.generators.invent import Invent
from swapcli.generators.strays import Clean
from swapcli.media.content import check_content
from swapcli.media.picture import Picture, read_picture
from swapcli.runtime import choose_device
from swapcli.weights.manifest import fetch


class Models:
    def __init__(
        self,
        generator: str | None = None,
        weights: str | Path | None = None,
        device: str = "auto",
        landmarks: str = "mesh",
        recognizer: str | None = None,
    ) -> None:
        self.device = choose_device(device)
        self.weights = choose_weights(generator, weights)
        self.detector = Detector(self.device, landmarks)
        self.parser = FaceParser(self.device)
        self.clean = Clean(self.device)
        self.recogniser = Recogniser(self.device, recognizer)
        self.name = self.weights.card.model if self.weights else "mesh"
        # Whatever decides how a result looks, for telling finished work from other work.
        self.settings = [
            self.weights and self.weights.sha256,
            self.parser.key,
            self.recogniser.model.key,
            landmarks,
        ]

    @cached_property
    def generator(self) -> Generator[Any]:
        return load_generator(self.weights, self.device)

    @cached_property
    def invent(self) -> Invent:
        return Invent(self.parser)

    @cached_property
    def _fetched(self) -> list[Path]:
        return [fetch(name) for name in ("content", "mesh")]

    def prepare(self) -> None:
        """Get what every job needs, before threads share it, and so that a missing model is one error."""
        _ = self._fetched, self.generator

    def read(self, path: Path, thorough: bool = False) -> tuple[Picture, list[Face]]:
        """The one way in for a picture: checked for content, with its faces from left to right."""
        picture = read_picture(path)
        view = picture.rgb8()
        check_content(view, path)
        faces = self.detector.find(view, thorough)
        if not faces:
            raise NoFaceError(f"{path}: no face found")
        return picture, sorted(faces, key=lambda face: face.box[0] + face.box[2])

    def crop(self, pixels: np.ndarray, face: Face) -> Crops:
        return crop_faces([(pixels, face)], crop_size(face.size), self.parser)
