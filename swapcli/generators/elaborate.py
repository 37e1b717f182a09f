"""The face model's textures are smooth, so the inventor gives them lashes, the hairs of brows, creases and pores."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.faces.topology import LEFT_EYE, RIGHT_EYE
from swapcli.generators.eyes import from_iris
from swapcli.generators.face_model import FaceModel, face_model
from swapcli.generators.imaging import ramp
from swapcli.networks.inventor import SIZE, Inventor
from swapcli.runtime import Engine
from swapcli.weights.store import shipped

RESOLUTION = 256  # the crop size up to which its textures have detail
_IRIS_RADIUS = 0.042
_RIM = ((0, 0, 0), (1, 0, 0), (0, -1, 0), (-1, 0, 0), (0, 1, 0))


def seen_by_inventor(code: Tensor, mesh: Tensor, model: FaceModel) -> tuple[Tensor, Tensor]:
    """The face model's texture for a code, and where in it the mesh (B, 478, 3) has its irises."""
    radius = from_iris(mesh, model.atlas.positions(mesh, SIZE))[0].norm(dim=1, keepdim=True)
    return F.interpolate(model.texture.decode(code), SIZE, mode="bicubic"), 2 * (2 - radius).relu()


def looking_ahead(shape: Tensor, model: FaceModel) -> Tensor:
    """(B, 478, 3): the mesh of a shape code, with irises, as in a crop."""
    mesh = model.shape.decode(shape) + model.shape.centre
    centres = [mesh[:, [*upper[3:6], lower[4]]].mean(1, keepdim=True) for upper, lower in (LEFT_EYE, RIGHT_EYE)]
    return torch.cat([mesh, *(centre + mesh.new_tensor(_RIM) * _IRIS_RADIUS for centre in centres)], 1)


class Elaborate:
    def __init__(self, device: torch.device) -> None:
        self.weights, self.model = shipped("inventor"), face_model(device)
        self.engine = Engine(self.weights.sha256, lambda: self.weights.load_into(Inventor()), device)

    def __call__(self, shape: Tensor, code: Tensor, seed: int = 0) -> Tensor:
        """(B, 3, 320, 320): the texture for the face model's codes. It is doubled, so that resampling costs little."""
        plain, irises = seen_by_inventor(code, looking_ahead(shape, self.model), self.model)
        noise = irises.new_tensor(np.random.default_rng(seed).standard_normal((SIZE, SIZE))).expand_as(irises)
        detail = self.engine(plain, irises, noise)[0] * ramp(self.model.atlas.depth("face", SIZE), 0, 0.05)
        return F.interpolate(plain + detail, scale_factor=2, mode="bicubic")
