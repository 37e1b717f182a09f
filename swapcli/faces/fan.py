"""`--landmarks fan`: the 68 points from Bulat and Tzimiropoulos's network, as in the papers."""

import threading

import cv2
import numpy as np
import torch

from swapcli.errors import SwapError
from swapcli.faces.align import Pixels, alignment, cut, full_scale, invert, transform
from swapcli.faces.mesh import Face
from swapcli.faces.topology import SIXTY_EIGHT

_SIZE = 256


class Fan:
    def __init__(self, device: torch.device) -> None:
        try:
            import face_alignment
        except ImportError as error:
            raise SwapError("--landmarks fan needs face-alignment: install swapcli with its `fan` extra") from error
        try:
            # The `folder` detector loads nothing; the boxes are ours.
            self.network = face_alignment.FaceAlignment(
                face_alignment.LandmarksType.TWO_D, device=str(device), face_detector="folder", compile=False
            )
        except Exception as error:
            folder = f"{torch.hub.get_dir()}/checkpoints"
            raise SwapError(
                f"face-alignment could not get its weights ({error}). Put its 2DFAN4 file in {folder}"
            ) from error
        self.alone = threading.Lock()

    def points(self, pixels: Pixels, face: Face) -> np.ndarray:
        """(68, 2) in picture coordinates."""
        matrix = alignment(face.mesh) * 0.8
        box = (Face(transform(face.mesh, matrix), 0).box + 1) * (_SIZE / 2)
        crop = cut(pixels, matrix, _SIZE)
        crop = cv2.convertScaleAbs(crop, alpha=255 / full_scale(crop))
        with self.alone:
            (points,) = self.network.get_landmarks_from_image(crop, detected_faces=[box.astype(float)])
        return transform((points + 0.5) * (2 / _SIZE) - 1, invert(matrix))

    def adjust(self, pixels: Pixels, face: Face) -> Face:
        """Bend the mesh so that its 68 landmark vertices lie on FAN's points; all later steps then use them."""
        anchors = face.mesh[SIXTY_EIGHT, :2]
        weights = 1 / (np.square(face.mesh[:, None, :2] - anchors).sum(2) + 1e-6)
        shift = weights / weights.sum(1, keepdims=True) @ (self.points(pixels, face) - anchors)
        return Face((face.mesh + np.pad(shift, ((0, 0), (0, 1)))).astype(np.float32), face.logit)
