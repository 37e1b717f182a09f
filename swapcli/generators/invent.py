"""People who do not exist. Each is a draw from one kind of face, rendered as a source photo for any generator."""

import numpy as np
import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.parse import FaceParser
from swapcli.faces.topology import VERTICES
from swapcli.generators.appearance import seen_and_coded
from swapcli.generators.elaborate import RESOLUTION, Elaborate, looking_ahead
from swapcli.generators.imaging import to_colour
from swapcli.generators.raster import interpolate, nearest_triangles
from swapcli.networks.inventor import AXES, CODES, KINDS
from swapcli.resample import sample

_BOLDNESS = 1.15  # of a draw. A face that is nearer its kind's mean hides less
_DRAWS = 64
_PHOTO_NOISE = 0.7  # the variance of a code among one person's photos


class Invent:
    def __init__(self, parser: FaceParser) -> None:
        self.parser, self.elaborate = parser, Elaborate(device := parser.engine.device)
        self.model, weights = self.elaborate.model, self.elaborate.weights
        self.means, self.axes = (weights.tensor(name).to(device) for name in ("means", "axes"))

    def _codes(self, seed: int) -> Tensor:
        amounts = self.means.new_tensor(np.random.default_rng(seed).standard_normal((1, AXES)).clip(-2, 2))
        return self.means[seed % KINDS] + _BOLDNESS * amounts @ self.axes[seed % KINDS]

    def seeds_for(self, photo: Crops, random: np.random.Generator, count: int) -> list[int]:
        """Of people whose kind of face suits the head in a photo, and who differ from it within that kind."""
        code = torch.cat([self.model.shape.encode(photo.mesh)[0], seen_and_coded(photo, self.model)[1]], 1)[0]
        own, axes = code - self.means[:, : len(code)], self.axes[..., : len(code)].flatten(0, 1)
        covariance = axes.T @ axes / KINDS + _PHOTO_NOISE * torch.eye(len(code), device=code.device)
        telling = torch.linalg.solve(covariance, own.T).T
        kind = int((telling * own).sum(1).argmin())
        seeds = (KINDS * random.integers(40_000, size=_DRAWS) + kind).tolist()
        return sorted(seeds, key=lambda seed: float(self._codes(seed)[0, : len(code)] @ telling[kind]))[:count]

    def __call__(self, seed: int) -> Crops:
        atlas, (shape, code, tone) = self.model.atlas, self._codes(seed).split(CODES, 1)
        mesh, texture = looking_ahead(shape, self.model), self.elaborate(shape, code, seed) + tone[..., None, None]
        nearest = nearest_triangles(mesh[:, :VERTICES], atlas.triangles, RESOLUTION)
        uv = interpolate(mesh, atlas.triangles, nearest, atlas.uv[None])
        image = torch.where(nearest >= 0, to_colour(sample(texture, uv)).clamp(0, 1), 0.2)
        parts = self.parser(image)
        return Crops(image, mesh, parts, torch.ones_like(parts[:, :1]))
