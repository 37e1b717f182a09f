"""Fitting the sketch, in closed form: the witness's traits, and how faces look that have more of each."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from swapcli.errors import UsageError
from swapcli.faces.parse import FaceParser
from swapcli.generators.appearance import seen_and_coded
from swapcli.generators.face_model import face_model, fold, unfold
from swapcli.generators.imaging import blur, grey, ramp
from swapcli.generators.reframe import arcface_crops
from swapcli.generators.sketch import GRID
from swapcli.networks.witness import FEATURE_WIDTHS, Witness
from swapcli.resample import resized
from swapcli.runtime import CPU, Engine
from swapcli.training.dataset import FaceSet
from swapcli.training.fitting import gathered, parsed
from swapcli.training.traits import fit_traits
from swapcli.weights.store import Card, save_weights, shipped

_COLOUR = 0.6  # more gains little likeness, and turns lips green


def fit_sketch(faces: FaceSet, path: Path) -> None:
    if not (albums := faces.albums()):
        raise UsageError("the sketch needs several pictures each of 256 people or more")
    torch.manual_seed(0)
    weights, model, parser = shipped("witness"), face_model(CPU), FaceParser(CPU)
    witness = Engine(weights.sha256, lambda: weights.load_into(Witness()), CPU)

    def read(album: np.ndarray) -> tuple[Tensor, ...]:
        photos = parsed(faces, album, parser)
        crops, seen = arcface_crops(photos.image, photos.mesh) * 2 - 1, seen_and_coded(photos, model)[0]
        crops[::2] = crops[::2].flip(3)
        return witness(crops)[0].half(), *fold(resized(seen.texture, GRID), resized(seen.known, GRID))

    features, textures, known = gathered(read, albums, "Describing faces", "people")
    rows = np.split(np.arange(len(features)), np.cumsum([len(album) for album in albums[:-1]]))
    traits = fit_traits(features.numpy(), FEATURE_WIDTHS, rows)

    # Traits are uncorrelated and of unit variance, so each one's regression is a mean of products.
    count = known.sum(0) + 0.05 * len(known)
    textures = textures.sub_((textures * known).sum(0) / known.sum(0).clamp_min(1)).mul_(known)
    pictures = unfold(torch.tensordot(traits(features).T, textures, 1) / count)
    pictures = torch.lerp(grey(pictures), pictures, _COLOUR)
    # The skin's tone and the outline must agree with the target, and eyeballs do not lie still in the atlas.
    free = ramp(model.atlas.depth("face", GRID), 0, 0.05) * ramp(model.atlas.depth("eyes", GRID), 0.05, 0.01)
    pictures = (pictures - blur(pictures * free, 0.5)) * free
    record = {"data": f"{len(faces)} faces, {faces.fingerprint}", "recognizer": weights.sha256}
    save_weights(
        path, traits.state_dict() | {"pictures": pictures[..., : GRID // 2]}, Card("sketch", training=[record])
    )
