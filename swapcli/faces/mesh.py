"""Fitting the dense 3D mesh to a face whose place is roughly known."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from swapcli.faces.align import Pixels, alignment, cut, full_scale, invert, scale_of, transform
from swapcli.faces.topology import EYE_CORNERS, OVAL
from swapcli.runtime import CPU, Engine, frames_ahead
from swapcli.weights.manifest import fetch, models

SIZE = 192


@dataclass(frozen=True, eq=False)
class Face:
    mesh: np.ndarray  # (478, 3) in picture coordinates; depth is in pixels too, and grows away from the camera
    logit: float  # the mesh model's belief that this is a face
    motion: np.ndarray | None = None  # in video: (478, 2), each vertex's optical flow since the frame before

    @property
    def box(self) -> np.ndarray:
        """Left, top, right, bottom."""
        outline = self.mesh[OVAL, :2]
        return np.concatenate([outline.min(0), outline.max(0)])

    @property
    def size(self) -> float:
        """The side of its aligned crop, in the picture's pixels."""
        return 2 / scale_of(alignment(self.mesh))

    def area_in(self, shape: tuple[int, ...]) -> float:
        """How much of a picture its box covers. This is what makes a face the largest."""
        low, high = np.clip(self.box.reshape(2, 2), 0, (shape[1], shape[0]))
        return float((high - low).prod())

    def overlap(self, other: "Face") -> float:
        return box_overlap(self.box, other.box)


def box_overlap(first: np.ndarray, second: np.ndarray) -> float:
    """The share of the smaller box that lies in both."""
    shared = np.clip(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0, None).prod()
    return float(shared / max(min((first[2:] - first[:2]).prod(), (second[2:] - second[:2]).prod()), 1e-6))


def window(centre: np.ndarray, side: float, across: np.ndarray) -> np.ndarray:
    """The matrix of a square crop whose x axis points along `across`."""
    x, y = across / np.linalg.norm(across)
    linear = np.array([[x, y], [-y, x]]) * (2 / side)
    return np.column_stack([linear, -linear @ centre])


def window_around(mesh: np.ndarray) -> np.ndarray:
    """The crop that the model was trained on: level, and 1.5 times the landmarks' box."""
    across = mesh[EYE_CORNERS[1], :2] - mesh[EYE_CORNERS[0], :2]
    turn = window(np.zeros(2), 2, across)[:, :2]
    level = mesh[:, :2] @ turn.T
    low, high = level.min(0), level.max(0)
    return window((low + high) / 2 @ turn, 1.5 * (high - low).max(), across)


class Mesher:
    def __init__(self, device: torch.device) -> None:
        def build() -> torch.nn.Module:
            from swapcli.networks.face_mesh import FaceMesh

            return FaceMesh(fetch("mesh").read_bytes())

        self.engine = Engine(models()["mesh"].sha256, build, device, abreast=frames_ahead(CPU))

    def fit(self, pixels: Pixels, windows: list[np.ndarray], passes: int = 1) -> list[Face]:
        """One mesh for each window. Each further pass looks again, through the window that the last one found."""
        faces = self.fit_each([pixels] * len(windows), windows)
        return faces if passes == 1 else self.fit(pixels, [window_around(face.mesh) for face in faces], passes - 1)

    def fit_each(self, pictures: Sequence[Pixels], windows: list[np.ndarray]) -> list[Face]:
        """One batch, with a picture for each window."""
        if not windows:
            return []
        crops = np.stack([cut(*shot, SIZE, cv2.INTER_LINEAR) for shot in zip(pictures, windows, strict=True)])
        points, logits = self.engine(torch.from_numpy(crops).permute(0, 3, 1, 2) / full_scale(crops))
        meshes = points.cpu().numpy() * (2 / SIZE) - (1, 1, 0)
        return [
            Face(transform(mesh, invert(matrix)), logit)
            for mesh, matrix, logit in zip(meshes, windows, logits.tolist(), strict=True)
        ]
