"""People who do not exist, each as a source photo for any generator.

A person is a draw from one kind of face. The face model gives that a shape and a texture, and the inventor its detail.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.parse import FaceParser
from swapcli.faces.topology import LEFT_EYE, RIGHT_EYE, VERTICES
from swapcli.generators.appearance import seen_and_coded
from swapcli.generators.eyes import from_iris
from swapcli.generators.face_model import FaceModel, face_model
from swapcli.generators.imaging import to_colour
from swapcli.generators.raster import interpolate, nearest_triangles
from swapcli.networks.inventor import AXES, CODES, KINDS, SIZE, Inventor
from swapcli.resample import sample
from swapcli.runtime import Engine
from swapcli.weights.store import shipped

TONE = (0.45, -0.2, -0.5)
_PHOTO = 256  # the size of the crops that the inventor learnt from
_BOLDNESS = 1.15  # of a draw. Faces that are nearer their kind's mean hide less
_SUITED = 2  # kinds for each face. Further ones are often of the other sex
_PHOTO_NOISE = 0.7  # the variance of a code among one person's photos
_IRIS_RADIUS = 0.042
_RIM = ((0, 0, 0), (1, 0, 0), (0, -1, 0), (-1, 0, 0), (0, 1, 0))


def seen_by_inventor(code: Tensor, mesh: Tensor, model: FaceModel) -> tuple[Tensor, Tensor]:
    """The face model's texture for a code, and where in it the mesh (B, 478, 3) has its irises."""
    radius = from_iris(mesh, model.atlas.positions(mesh, SIZE))[0].norm(dim=1, keepdim=True)
    return F.interpolate(model.texture.decode(code), SIZE, mode="bicubic"), 2 * (2 - radius).relu()


def _with_irises(mesh: Tensor) -> Tensor:
    centres = [mesh[:, [*upper[3:6], lower[4]]].mean(1, keepdim=True) for upper, lower in (LEFT_EYE, RIGHT_EYE)]
    return torch.cat([mesh, *(centre + mesh.new_tensor(_RIM) * _IRIS_RADIUS for centre in centres)], 1)


class Invent:
    def __init__(self, parser: FaceParser) -> None:
        weights, device = shipped("inventor"), parser.engine.device
        self.parser, self.model = parser, face_model(device)
        self.means, self.axes = (weights.tensor(name).to(device) for name in ("means", "axes"))
        self.engine = Engine(weights.sha256, lambda: weights.load_into(Inventor()), device)

    def seeds_for(self, photos: Crops, random: np.random.Generator, count: int) -> list[int]:
        """Of people whose kind of face suits the head in these photos."""
        code = torch.cat([self.model.shape.encode(photos.mesh)[0], seen_and_coded(photos, self.model)[1]], 1).mean(0)
        apart, axes = self.means[:, : len(code)] - code, self.axes[..., : len(code)].flatten(0, 1)
        covariance = axes.T @ axes / KINDS + _PHOTO_NOISE * torch.eye(len(code), device=code.device)
        kinds = (torch.linalg.solve(covariance, apart.T).T * apart).sum(1).argsort()[:_SUITED].tolist()
        return (KINDS * random.integers(80_000, size=count) + np.resize(kinds, count)).tolist()

    def __call__(self, seed: int) -> Crops:
        model, random = self.model, np.random.default_rng(seed)
        kind, amounts = seed % KINDS, self.means.new_tensor(random.standard_normal((1, AXES)).clip(-2, 2))
        shape, texture, tone = (self.means[kind] + _BOLDNESS * amounts @ self.axes[kind]).split(CODES, 1)
        mesh = _with_irises(model.shape.decode(shape) + model.shape.centre)
        plain, irises = seen_by_inventor(texture, mesh, model)
        (detail,) = self.engine(plain, irises, irises.new_tensor(random.standard_normal(irises.shape)))

        nearest = nearest_triangles(mesh[:, :VERTICES], model.atlas.triangles, _PHOTO)
        uv = interpolate(mesh, model.atlas.triangles, nearest, model.atlas.uv[None])
        face = to_colour(sample(plain + detail, uv, "bicubic") + tone[..., None, None]).clamp(0, 1)
        image = torch.where(nearest >= 0, face, 0.2)
        parts = self.parser(image)
        return Crops(image, mesh, parts, torch.ones_like(parts[:, :1]))
