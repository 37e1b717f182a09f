"""People who do not exist. Each is a draw from one kind of face, rendered as a source photo for any generator."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.parse import FaceParser
from swapcli.faces.topology import VERTICES
from swapcli.generators.appearance import seen_and_coded
from swapcli.generators.describe import Describer
from swapcli.generators.elaborate import RESOLUTION, Elaborate, looking_ahead
from swapcli.generators.imaging import to_colour
from swapcli.generators.raster import interpolate, nearest_triangles
from swapcli.networks.inventor import AXES, CODES, KINDS
from swapcli.resample import sample

_BOLDNESS = 1.15  # of a draw. A face that is nearer its kind's mean hides less
_DRAWS = 64
_PHOTO_NOISE = 0.7  # the variance of a code among one person's photos
_TELLING = sum(CODES[:2])  # a shape and a texture. The skin's tone is mostly the light's


class Invent:
    def __init__(self, parser: FaceParser) -> None:
        self.parser, self.elaborate = parser, Elaborate(device := parser.engine.device)
        self.model, weights = self.elaborate.model, self.elaborate.weights
        self.means, self.axes, self.usual = (weights.tensor(name).to(device) for name in ("means", "axes", "usual"))
        self.describe, axes = Describer(device), self.axes[..., :_TELLING].flatten(0, 1)
        self.precision = (axes.T @ axes / KINDS + _PHOTO_NOISE * torch.eye(_TELLING, device=device)).inverse()

    def _codes(self, seed: int) -> Tensor:
        amounts = self.means.new_tensor(np.random.default_rng(seed).standard_normal((1, AXES)).clip(-2, 2))
        return self.means[seed % KINDS] + _BOLDNESS * amounts @ self.axes[seed % KINDS]

    def _kind_for(self, photo: Crops) -> int:
        """By the encoder, since a photo's own codes take a woman without make-up for a man."""
        means = self.means[:, :_TELLING]
        usual = F.pad(self.describe(photo.image, photo.mesh), (0, 1), value=1)[0] @ self.usual[:, :_TELLING]
        # Kinds differ most as men do from women. Any other mismatch shows less, so that side is settled first.
        apart = means - means.mean(0)
        widest = torch.linalg.svd(apart, full_matrices=False).Vh[0]
        opposite = (apart @ widest) * ((usual - means.mean(0)) @ widest) < 0
        off = usual - means
        return int((off @ self.precision * off).sum(1).masked_fill(opposite, torch.inf).argmin())

    def seeds_for(self, photo: Crops, random: np.random.Generator, count: int) -> list[int]:
        """Of people whose kind of face suits the head in a photo, and who differ from it within that kind."""
        kind = self._kind_for(photo)
        code = torch.cat([self.model.shape.encode(photo.mesh)[0], seen_and_coded(photo, self.model)[1]], 1)[0]
        telling = self.precision @ (code - self.means[kind, :_TELLING])
        seeds = (KINDS * random.integers(40_000, size=_DRAWS) + kind).tolist()
        return sorted(seeds, key=lambda seed: float(self._codes(seed)[0, :_TELLING] @ telling))[:count]

    def __call__(self, seed: int) -> Crops:
        atlas, (shape, code, tone) = self.model.atlas, self._codes(seed).split(CODES, 1)
        mesh, texture = looking_ahead(shape, self.model), self.elaborate(shape, code, seed) + tone[..., None, None]
        nearest = nearest_triangles(mesh[:, :VERTICES], atlas.triangles, RESOLUTION)
        uv = interpolate(mesh, atlas.triangles, nearest, atlas.uv[None])
        image = torch.where(nearest >= 0, to_colour(sample(texture, uv)).clamp(0, 1), 0.2)
        parts = self.parser(image)
        return Crops(image, mesh, parts, torch.ones_like(parts[:, :1]))
