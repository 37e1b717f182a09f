"""Fitting the statistical face model. It is all closed-form, so it needs no training loop."""

import ast
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from swapcli.errors import UsageError
from swapcli.faces.crops import as_pixels
from swapcli.faces.mesh import Mesher, window_around
from swapcli.faces.parse import FaceParser
from swapcli.faces.pose import rigid_fit
from swapcli.faces.topology import RIGID, VERTICES
from swapcli.generators.appearance import unwrap
from swapcli.generators.base import Look
from swapcli.generators.face_model import TEXTURE_SIZE, FaceModel, fold, pose_terms
from swapcli.generators.mesh import MeshGenerator
from swapcli.resample import resized
from swapcli.runtime import CPU
from swapcli.training.dataset import SIZE, FaceSet
from swapcli.training.fitting import gathered, means_by_person, parsed
from swapcli.weights.manifest import fetch
from swapcli.weights.store import Card, save_weights

SHAPE_COMPONENTS = 80
TEXTURE_COMPONENTS = 192
MOST_TEXTURES = 6000
TURNED_SWAPS = 2500


def fit_face_model(faces: FaceSet, path: Path) -> None:
    if len(faces) - len(faces.photos_of) < 2 * SHAPE_COMPONENTS or len(faces) < 2 * TEXTURE_COMPONENTS:
        raise UsageError("the face model needs 400 pictures or more, with several of each person")
    torch.manual_seed(0)
    tensors = _fit_shape(torch.tensor(faces.meshes[:, :VERTICES]), torch.from_numpy(faces.people))
    tensors |= {"triangles": _triangles(), "uv": _flatten(tensors["shape_mean"])}
    no_texture = dict.fromkeys(("texture_mean", "texture_basis"), torch.empty(0, 0, 0, 0))
    tensors["shape_turn"], parser = torch.zeros(SHAPE_COMPONENTS + 5, 3), FaceParser(CPU)
    tensors |= _fit_texture(faces, FaceModel(tensors | no_texture), parser)
    tensors["shape_turn"] = _fit_turn(faces, MeshGenerator(CPU, FaceModel(tensors)), parser)
    save_weights(path, tensors, Card("face-model", training=[{"data": f"{len(faces)} faces, {faces.fingerprint}"}]))


def _triangles() -> Tensor:
    """MediaPipe lists each triangle as three edges in a row. Its file is parsed, never run."""
    module = ast.parse(fetch("mesh-edges").read_text())
    edges = next(
        ast.literal_eval(node.value.args[0])
        for node in module.body
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call)
        if ast.unparse(node.targets[0]) == "FACEMESH_TESSELATION"
    )
    return torch.tensor(edges, dtype=torch.int16)[:, 0].reshape(-1, 3)


def _components(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Whitened codes of centred rows, and the basis that gives the rows back."""
    left, strength, right = torch.svd_lowrank(rows, count + 32, niter=3)
    root = len(rows) ** 0.5
    return left[:, :count] * root, (right[:, :count] * strength[:count] / root).T


def _fit_shape(meshes: Tensor, people: Tensor) -> dict[str, Tensor]:
    centred = meshes - meshes.mean(1, keepdim=True)
    mean = centred.mean(0)
    for _ in range(2):
        rotation, scale = rigid_fit(centred, mean)
        upright = centred @ rotation.mT / scale
        mean = _symmetric(upright.mean(0))
    codes, basis = _components((upright - mean).flatten(1), SHAPE_COMPONENTS)
    pose = pose_terms(rotation)
    by_pose = torch.linalg.lstsq(pose - pose.mean(0), codes).solution
    within = _within(codes - pose @ by_pose, people)
    return {
        "shape_mean": mean,
        "shape_centre": meshes.mean((0, 1)),
        "shape_basis": basis,
        "shape_by_pose": by_pose,
        "shape_within": within,
    }


def _within(codes: Tensor, people: Tensor) -> Tensor:
    """The covariance among photos of one person."""
    apart = codes - means_by_person(codes, people)[people]
    return apart.T @ apart / (len(codes) - len(people.unique()))


def _symmetric(mean: Tensor) -> Tensor:
    mirrored = mean * torch.tensor([-1, 1, 1])
    # The triangles are symmetric too, but the mean is so nearly so that each point's twin is simply the nearest.
    return (mean + mirrored[torch.cdist(mean, mirrored).argmin(1)]) / 2


def _flatten(mean: Tensor) -> Tensor:
    """The frontal view, with the sides pulled outwards so that they get their share of the atlas."""
    behind = (mean[:, 2:] - mean[:, 2].quantile(0.6)).clamp_min(0)
    flat = mean[:, :2] * (1 + behind * torch.tensor([0.55, 0.25]))
    low, high = flat.amin(0), flat.amax(0)
    return (flat - (low + high) / 2) / (high - low) * 1.96


def _fit_turn(faces: FaceSet, generator: MeshGenerator, parser: FaceParser) -> Tensor:
    """Swap random pairs, see how far each result seems turned, and regress that on what is known beforehand."""
    mesher, rigid = Mesher(CPU), list(RIGID)

    def swap(pair: np.ndarray) -> tuple[Tensor, Tensor]:
        source, target = (parsed(faces, pair[[role]], parser) for role in (0, 1))
        identity = generator.identify([replace(source, image=resized(source.image, 160))])
        patch = generator.render(identity, target, Look())
        window = window_around((faces.meshes[pair[1]] + (1, 1, 0)) * (SIZE / 2))
        (seen,) = mesher.fit(as_pixels(torch.lerp(target.image, patch.colour, patch.alpha)[0]), [window])
        turn = rigid_fit(torch.from_numpy(seen.mesh[None, rigid]), target.mesh[:, rigid])[0]
        own, rotation, _ = generator.model.shape.encode(target.mesh)
        return generator.reshape.turn_terms(identity, own, rotation[:, 2]), turn[:, [1, 2, 0], [2, 0, 1]]

    pairs = np.random.default_rng(0).integers(len(faces), size=(TURNED_SWAPS, 2))
    terms, turns = gathered(swap, list(pairs), "Measuring turns", "swaps")
    ridge = 60 * torch.eye(terms.shape[1])
    # Turning the mesh turns the impression by less, since the hair and the head stay.
    return 1.25 * torch.linalg.solve(terms.T @ terms + ridge, terms.T @ turns.clamp(-0.12, 0.12))


def _fit_texture(faces: FaceSet, model: FaceModel, parser: FaceParser) -> dict[str, Tensor]:
    def read(indices: np.ndarray) -> tuple[Tensor, ...]:
        seen = unwrap(parsed(faces, indices, parser), model)
        return fold(seen.texture, seen.known)

    # One photo of everybody before a second of anybody.
    turn = np.concatenate([np.arange(len(photos)) for photos in faces.photos_of])
    chosen = np.concatenate(faces.photos_of)[np.argsort(turn, kind="stable")][:MOST_TEXTURES]
    textures, known = gathered(read, np.array_split(chosen, len(chosen) // 8), "Unwrapping faces", "batches")
    mean = (textures * known).sum(0) / known.sum(0).clamp_min(1)
    rows = ((textures - mean) * known).flatten(1)
    hidden = (1 - known).expand(-1, 3, -1, -1).flatten(1)
    codes, basis = _components(rows, 48)
    codes, basis = _components(rows + hidden * (codes @ basis), TEXTURE_COMPONENTS)  # with the gaps guessed
    return {
        "texture_mean": mean,
        "texture_basis": basis.unflatten(1, (3, TEXTURE_SIZE, TEXTURE_SIZE // 2)),
    }
