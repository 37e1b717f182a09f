"""People who do not exist: a draw from the face model, rendered as a source photo for any generator."""

import numpy as np
import torch

from swapcli.faces.crops import Crops
from swapcli.faces.parse import FaceParser
from swapcli.faces.topology import LEFT_EYE, RIGHT_EYE
from swapcli.generators.face_model import MODEL_RESOLUTION, face_model
from swapcli.generators.imaging import to_colour
from swapcli.generators.raster import interpolate, nearest_triangles
from swapcli.resample import sample

_TONE = (0.45, -0.2, -0.5)
_IRIS_RADIUS = 0.042
_RIM = ((0, 0, 0), (1, 0, 0), (0, -1, 0), (-1, 0, 0), (0, 1, 0))


def invented_photo(seed: int, parser: FaceParser) -> Crops:
    model, random = face_model(parser.engine.device), np.random.default_rng(seed)
    mean = model.shape.mean

    def draw(count: int) -> torch.Tensor:
        return mean.new_tensor(random.standard_normal((1, count)).clip(-2, 2))

    # Only what differs between people is drawn, so the expression stays ordinary.
    share, axes = torch.linalg.eigh(torch.eye(len(model.shape.basis)) - model.shape.within.cpu())
    between = (axes * share.clamp_min(0).sqrt() @ axes.T).to(mean.device)
    mesh = model.shape.decode(draw(len(between)) @ between) + model.shape.centre
    components = len(model.texture.basis)
    calm = torch.linspace(0.9, 0.5, components, device=mean.device)  # the late components are mostly misalignment
    texture = model.texture.decode(draw(components) * calm) + mean.new_tensor(_TONE)[:, None, None]

    nearest = nearest_triangles(mesh, model.atlas.triangles, MODEL_RESOLUTION)
    uv = interpolate(mesh, model.atlas.triangles, nearest, model.atlas.uv[None])
    image = torch.where(nearest >= 0, to_colour(sample(texture, uv, "bicubic")).clamp(0, 1), 0.2)
    irises = [
        mesh[:, [*eye[0][3:6], eye[1][4]]].mean(1, keepdim=True) + mean.new_tensor(_RIM) * _IRIS_RADIUS
        for eye in (LEFT_EYE, RIGHT_EYE)
    ]
    parts = parser(image)
    return Crops(image, torch.cat([mesh, *irises], 1), parts, torch.ones_like(parts[:, :1]))
