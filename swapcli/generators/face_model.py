"""The statistical face model: principal components of shape and of texture, and what in them is identity."""

from functools import cache

import torch
from torch import Tensor

from swapcli.faces.pose import rigid_fit
from swapcli.faces.topology import VERTICES
from swapcli.generators.atlas import Atlas, density
from swapcli.generators.imaging import blur, constant
from swapcli.weights.store import shipped

TEXTURE_SIZE = 96
MODEL_RESOLUTION = 128  # the crop size up to which a modelled texture has detail
_TEXTURE_NOISE = 0.4  # of one texel's exposure, allowing for neighbours that repeat each other


def pose_terms(rotation: Tensor) -> Tensor:
    """(B, 5): yaw, pitch and their products."""
    yaw, pitch = rotation[:, 2, 0], rotation[:, 2, 1]
    return torch.stack([yaw, pitch, yaw * yaw, yaw * pitch, pitch * pitch], 1)


class ShapeModel:
    """Codes are whitened: over the training faces each number has unit variance."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self.mean, self.basis = tensors["shape_mean"], tensors["shape_basis"]  # (468, 3), (K, 1404)
        self.centre = tensors["shape_centre"]  # (3,): where the mean face lies in a crop
        self.within = tensors["shape_within"]  # (K, K): the codes' covariance among photos of one person
        self.by_pose = tensors["shape_by_pose"]  # (5, K): the mesh model sees a slightly different shape from each side
        self.turn = tensors["shape_turn"]  # (K + 5, 3): how far a swap seems turned; see `Reshaper.turn_terms`

    def encode(self, mesh: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The code (B, K), and the rotation and scale that carry the model's frame to the crop's."""
        points = mesh[:, :VERTICES]
        rotation, scale = rigid_fit(points, self.mean)
        upright = (points - points.mean(1, keepdim=True)) @ rotation.mT / scale
        code = (upright - self.mean).flatten(1) @ self.basis.T / self.basis.square().sum(1)
        return code - pose_terms(rotation) @ self.by_pose, rotation, scale

    def offsets(self, code: Tensor) -> Tensor:
        return (code @ self.basis).unflatten(1, (VERTICES, 3))

    def decode(self, code: Tensor) -> Tensor:
        """(B, 468, 3), facing the camera."""
        return self.mean + self.offsets(code)


class TextureModel:
    """Exposure over the left half of the atlas, less the face's own mean colour."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self.mean, self.basis = tensors["texture_mean"], tensors["texture_basis"]  # (3, 96, 48), (K, 3, 96, 48)
        self._diagonal = self.basis.square().sum((1, 2, 3)) / _TEXTURE_NOISE**2 + 1

    def encode(self, texture: Tensor, known: Tensor) -> Tensor:
        """The likeliest code (B, K) for a texture (B, 3, 96, 96), of which only the `known` part counts."""
        left, weight = fold(texture, known)
        basis = self.basis.flatten(1)
        precision = weight.expand(-1, 3, -1, -1).flatten(1) / _TEXTURE_NOISE**2
        # Conjugate gradients on the normal equations. The basis is orthogonal, so a few steps are enough.
        residual = ((left - self.mean).flatten(1) * precision) @ basis.T
        code, direction, last = torch.zeros_like(residual), torch.zeros_like(residual), torch.ones_like(residual[:, :1])
        for _ in range(10):
            scaled = residual / self._diagonal
            size = (residual * scaled).sum(1, keepdim=True) + 1e-12
            direction, last = scaled + size / last * direction, size
            pushed = (direction @ basis * precision) @ basis.T + direction
            step = size / ((direction * pushed).sum(1, keepdim=True) + 1e-12)
            code, residual = code + step * direction, residual - step * pushed
        return code

    def decode(self, code: Tensor) -> Tensor:
        return unfold(self.mean + torch.tensordot(code, self.basis, 1))


def fold(texture: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Both halves of a texture laid over the left one, and how well each texel is then known."""
    half = texture.shape[-1] // 2
    weight = known + known.flip(3)
    both = (texture * known + (texture * known).flip(3)) / (weight + 1e-4)
    return both[..., :half], weight[..., :half].clamp_max(1)


def unfold(left: Tensor) -> Tensor:
    """The symmetric texture that has this left half."""
    return torch.cat([left, left.flip(3)], 3)


class FaceModel:
    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self.atlas = Atlas(tensors["uv"], tensors["triangles"])
        self.shape = ShapeModel(tensors)
        self.texture = TextureModel(tensors)
        self._frontal = constant(lambda size: blur(density(self.atlas.positions(self.shape.mean[None], size)), 0.05))

    def facing(self, positions: Tensor) -> Tensor:
        """How well the camera sees each point of the atlas: 1 as in a frontal photo, 0 or less when turned away."""
        return blur(density(positions), 0.05) / self._frontal(positions.shape[-1]).clamp_min(0.03)


@cache
def face_model(device: torch.device) -> FaceModel:
    return FaceModel({name: tensor.to(device) for name, tensor in shipped("face-model").tensors().items()})
