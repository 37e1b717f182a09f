"""The models that say who a face is. dlib's has no part in any of our training, which makes it the independent one."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import torch

from swapcli.errors import SwapError
from swapcli.faces.align import alignment, cut, transform
from swapcli.faces.mesh import Face
from swapcli.faces.recognise import SAME_PERSON, Recogniser
from swapcli.weights.manifest import fetch


@dataclass(frozen=True)
class Judge:
    name: str
    embed: Callable[[np.ndarray, Face], np.ndarray]
    threshold: float  # faces match when their embeddings are closer than this
    lineage: tuple[str, ...]  # keys of its weights, and of those it learnt from


def choose_judge(choice: str | None, device: torch.device) -> Judge:
    """`dlib`, or anything that `--recognizer` takes. The default is dlib where it is installed."""
    if choice == "dlib" or (choice is None and find_spec("dlib")):
        return _dlib()
    recogniser = Recogniser(device, choice)
    model = recogniser.model
    return Judge(
        model.name,
        lambda picture, face: recogniser.embed(picture, [face])[0],
        (2 - 2 * SAME_PERSON) ** 0.5,
        (model.key, *model.teachers),
    )


def _dlib() -> Judge:
    if not (find_spec("dlib") and find_spec("face_recognition_models")):
        raise SwapError("dlib is not installed: install swapcli with its `judge` extra")
    import dlib

    detect = dlib.get_frontal_face_detector()
    landmarks = dlib.shape_predictor(str(fetch("dlib-landmarks")))
    network = dlib.face_recognition_model_v1(str(fetch("dlib-recogniser")))
    alone = threading.Lock()  # dlib's objects keep their working state inside

    def embed(picture: np.ndarray, face: Face) -> np.ndarray:
        matrix = alignment(face.mesh) * 0.85
        crop = cut(picture, matrix, 256)
        with alone:
            # dlib aligns from a box of its own; where it finds none, ours runs from brows to chin as its would.
            top, bottom = (transform(face.mesh, matrix)[[9, 152], 1] + 1) * 128
            ours = dlib.rectangle(int(128 - (bottom - top) / 2), int(top), int(128 + (bottom - top) / 2), int(bottom))
            box = next((box for box in detect(crop) if box.contains(ours.center())), ours)
            return np.array(network.compute_face_descriptor(crop, landmarks(crop, box)))

    return Judge("dlib", embed, 0.6, ("dlib",))
