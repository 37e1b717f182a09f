"""Finding faces at any size and any way up: MTCNN proposes, the mesh confirms."""

from typing import NamedTuple

import cv2
import numpy as np
import torch

from swapcli.errors import UsageError
from swapcli.faces import mtcnn
from swapcli.faces.align import Pixels
from swapcli.faces.fan import Fan
from swapcli.faces.mesh import Face, Mesher, box_overlap, window

SMALLEST = 32  # pixels across: below this there is no likeness to replace
PRESENT = 0.0  # the mesh logit above which there is a face
CERTAIN = 10.0  # ...and above which the mesh also has it the right way up
_FAINT, _CLEAR = 4.0, 15.0
_DOUBTFUL = 0.85  # MTCNN's chance. It gives even a half-hidden face over 0.95
WORKING_FACE = mtcnn.SMALLEST  # pictures are shrunk until the smallest wanted face is this wide


class Proposal(NamedTuple):
    box: np.ndarray
    window: np.ndarray  # to fit a mesh in
    chance: float = 1


class Detector:
    def __init__(self, device: torch.device, landmarks: str = "mesh") -> None:
        if landmarks not in ("mesh", "fan"):
            raise UsageError(f"--landmarks {landmarks}: choose mesh or fan")
        self.mtcnn, self.mesher = mtcnn.Mtcnn(device), Mesher(device)
        self.fan = Fan(device) if landmarks == "fan" else None

    def find(self, picture: np.ndarray, thorough: bool = False) -> list[Face]:
        """The faces in RGB (H, W, 3), largest first.

        Unless `thorough`, the search for tiny and for turned faces is made only when no other is found.
        """
        longest = max(picture.shape[:2])
        usual = SMALLEST if thorough else max(SMALLEST, longest / 30)
        upright = self.propose(picture, usual)
        faces = self.confirm(picture, upright)
        if thorough or not faces or min(face.logit for face in faces) < CERTAIN:
            for turns in (1, 2, 3):
                turned = self.propose(picture, max(SMALLEST, longest / 16), turns)
                faces = self.confirm(picture, turned, faces, least=CERTAIN if faces else PRESENT)
        faces = self.confirm_closer(picture, upright, faces)
        if not faces and usual > SMALLEST:
            small = self.propose(picture, SMALLEST)
            faces = self.confirm_closer(picture, small, self.confirm(picture, small))
        if not faces:
            faces = self.confirm(picture, self._close_ups(picture), least=CERTAIN)
        if any(face.logit >= CERTAIN for face in faces):  # a blurred hedge behind somebody can pass for a faint face
            faces = [face for face in faces if face.logit > _FAINT]
        if not thorough:  # or for a fair one, and be the largest. Where all are wanted, none may be missed
            faces = [face for face in faces if not _doubted(face, upright)] or faces
        return self.polish(picture, sorted(faces, key=lambda face: -face.area_in(picture.shape)))

    def polish(self, pixels: Pixels, faces: list[Face]) -> list[Face]:
        """The faces with the landmarks that the user chose."""
        return [self.fan.adjust(pixels, face) for face in faces] if self.fan else faces

    def confirm(
        self,
        picture: Pixels,
        proposals: list[Proposal],
        known: list[Face] | None = None,
        least: float = PRESENT,
        passes: int = 2,
    ) -> list[Face]:
        """Fit meshes to the proposals and add them to the known faces. Of two fits to one face the surer stays."""
        known = known or []
        sure = [face.box for face in known if face.logit >= CERTAIN]
        windows = [each.window for each in proposals if all(box_overlap(each.box, other) < 0.6 for other in sure)]
        fitted = [face for face in self.mesher.fit(picture, windows, passes) if face.logit > least]
        kept: list[Face] = []
        for face in sorted(known + fitted, key=lambda face: -face.logit):
            if all(face.overlap(other) < 0.6 for other in kept):
                kept.append(face)
        return kept

    def confirm_closer(self, picture: Pixels, proposals: list[Proposal], known: list[Face]) -> list[Face]:
        """A beard, a hat or a hand makes a box too large. What is not yet certain gets a look from closer up."""
        return self.confirm(picture, [each._replace(window=each.window * 1.3) for each in proposals], known, passes=3)

    def propose(self, picture: np.ndarray, smallest: float, turns: int = 0, zoom: float = 1) -> list[Proposal]:
        """MTCNN's faces in the picture, seen after `turns` quarter turns. Results are multiplied by `zoom`."""
        shrink = WORKING_FACE / smallest
        if min(picture.shape[:2]) * shrink < WORKING_FACE + 1:
            return []
        how = cv2.INTER_AREA if shrink < 0.5 else cv2.INTER_LINEAR
        small = np.rot90(cv2.resize(picture, None, fx=shrink, fy=shrink, interpolation=how), turns)
        proposals = []
        for box, five, chance in zip(*self.mtcnn(small), strict=True):
            marks = _turn_back(np.vstack([box.reshape(2, 2), five]).astype(float), small.shape, turns)
            corners, eyes = marks[:2] * (zoom / shrink), marks[2:4]
            side = 1.5 * np.abs(corners[1] - corners[0]).max()
            matrix = window(corners.mean(0), side, eyes[1] - eyes[0] + 1e-6)
            proposals.append(Proposal(np.concatenate([corners.min(0), corners.max(0)]), matrix, float(chance)))
        return proposals

    def cut_off(self, picture: np.ndarray) -> list[np.ndarray]:
        """The boxes of faces that lie partly outside the picture, too far to take a mesh.

        Mirrored at the sides, half a face is a whole one. Above and below, plain grey serves best.
        """
        height, width = picture.shape[:2]
        margin = min(height, width) // 4
        framed = np.pad(picture, ((0, 0), (margin, margin), (0, 0)), "symmetric")
        framed = np.pad(framed, ((margin, margin), (0, 0), (0, 0)), constant_values=128)
        boxes = [each.box - margin for each in self.propose(framed, WORKING_FACE)]
        return [box for box in boxes if 0.2 < box_overlap(box, np.array([0, 0, width, height])) < 0.9]

    def _close_ups(self, picture: np.ndarray) -> list[Proposal]:
        """MTCNN needs the whole head. A margin gives it room for a face that fills the frame or is cut by it."""
        height, width = picture.shape[:2]
        if min(height, width) < SMALLEST:
            return []
        shrink = 128 / max(height, width)
        small = cv2.resize(
            picture, (max(1, round(width * shrink)), max(1, round(height * shrink))), None, 0, 0, cv2.INTER_AREA
        )
        framed = cv2.copyMakeBorder(small, 48, 48, 48, 48, cv2.BORDER_REPLICATE)
        margin = 48 / shrink
        found = self.propose(framed, SMALLEST, zoom=1 / shrink)
        moved = [
            Proposal(box - margin, np.column_stack([matrix[:, :2], matrix @ (margin, margin, 1)]))
            for box, matrix, _ in found
        ]
        return moved + whole_picture(picture)


def _doubted(face: Face, proposals: list[Proposal]) -> bool:
    """By both networks."""
    chances = [each.chance for each in proposals if box_overlap(each.box, face.box) >= 0.6]
    return face.logit < _CLEAR and max(chances, default=1) < _DOUBTFUL


def whole_picture(picture: np.ndarray, sides: tuple[float, ...] = (1.0, 1.6)) -> list[Proposal]:
    """Guesses for a picture that is all face."""
    height, width = picture.shape[:2]
    box, centre = np.array([0, 0, width, height]), np.array([width, height]) / 2
    return [Proposal(box, window(centre, side * min(height, width), np.array([1, 0]))) for side in sides]


def _turn_back(points: np.ndarray, shape: tuple[int, ...], turns: int) -> np.ndarray:
    """Undo `np.rot90` for points (N, 2) in a picture whose turned shape is given."""
    height, width = shape[:2]
    for _ in range(turns):
        points = np.column_stack([height - points[:, 1], points[:, 0]])
        height, width = width, height
    return points
