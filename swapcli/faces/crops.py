"""Aligned faces as tensors: what every generator takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from swapcli.faces.align import Pixels, alignment, cut, full_scale, invert, transform
from swapcli.faces.mesh import Face
from swapcli.faces.parse import FaceParser
from swapcli.networks.parser import SIZE
from swapcli.relay import Relay

LARGEST = 2048


@dataclass(frozen=True, eq=False)
class Crops:
    image: Tensor  # (B, 3, S, S), RGB in [0, 1]
    mesh: Tensor  # (B, 478, 3) in crop coordinates
    parts: Tensor  # (B, 11, 128, 128): the chance of each `Part`
    inside: Tensor  # (B, 1, 128, 128): 0 beyond the picture's edge, where its last pixels repeat
    relay: Relay | None = None  # if they are one face in successive frames
    usual: Tensor | None = None  # (N, 478, 3): that face's meshes from all over its clip, in any frame of reference
    rehearsed: Tensor | None = None  # what `CompactGenerator.rehearse` has settled for that face and its source
    anonymous: bool = False  # whether that face is to be hidden, which matters more than how it looks

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: slice | Tensor | list[int]) -> Self:
        return replace(
            self, image=self.image[rows], mesh=self.mesh[rows], parts=self.parts[rows], inside=self.inside[rows]
        )

    @property
    def consecutive(self) -> bool:
        return self.relay is not None

    @property
    def size(self) -> int:
        return self.image.shape[-1]


def crop_size(side: float) -> int:
    """The resolution that loses nothing of a face whose crop is `side` pixels wide in its picture."""
    return int(np.clip(np.ceil(side / 16) * 16, SIZE, LARGEST))


def crop_faces(
    shots: Sequence[tuple[Pixels, Face]], size: int, parser: FaceParser, relay: Relay | None = None
) -> Crops:
    """Align, cut and parse each face."""
    device = parser.engine.device
    matrices = [alignment(face.mesh) for _, face in shots]
    planes = np.empty((len(shots), 3, size, size), np.float32)
    for into, (pixels, _), matrix in zip(planes, shots, matrices, strict=True):
        crop = cut(pixels, matrix, size)
        np.multiply(crop.transpose(2, 0, 1), np.float32(1 / full_scale(crop)), into)
    image = torch.from_numpy(planes).to(device).clamp_(0, 1)
    mesh = np.stack([transform(face.mesh, matrix) for (_, face), matrix in zip(shots, matrices, strict=True)])
    parts = parser.follow(image, relay) if relay else parser(image)
    inside = torch.cat([_inside(matrix, pixels.shape) for (pixels, _), matrix in zip(shots, matrices, strict=True)])
    return Crops(image, torch.from_numpy(mesh).to(device), parts, inside.to(device), relay)


def _inside(matrix: np.ndarray, shape: tuple[int, ...]) -> Tensor:
    to_picture = invert(matrix) / [[shape[1] / 2], [shape[0] / 2]] - [0, 0, 1]
    steps = (np.arange(SIZE, dtype=np.float32) * 2 + 1) / SIZE - 1
    x, y = (np.abs(a * steps + (b * steps + c)[:, None]) for a, b, c in to_picture.astype(np.float32))
    return torch.from_numpy((x < 1) & (y < 1)).float()[None, None]


def as_pixels(image: Tensor) -> np.ndarray:
    """(3, H, W) in [0, 1] to 8-bit RGB (H, W, 3)."""
    return (image.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()
