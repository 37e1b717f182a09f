"""The papers' own generators, at 256 px, with the crops and the post-process that they expect."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.faces.align import five_points, similarity, transform
from swapcli.faces.crops import Crops
from swapcli.faces.draw import landmark_picture
from swapcli.faces.topology import SIXTY_EIGHT
from swapcli.generators.base import Generator, Look, Patch
from swapcli.generators.correspondence import picture_of_matches
from swapcli.generators.imaging import average, blur, pixel_grid, ramp, to_colour, to_exposure
from swapcli.generators.reframe import frames_of, reframe
from swapcli.networks import faceswapper, transformer
from swapcli.networks.parser import FACE, Part
from swapcli.resample import resized
from swapcli.runtime import Engine
from swapcli.weights.store import Weights

SIZE = 256
_AUTHORS_TEMPLATE = (np.array([(94, 128), (161, 128), (128, 195)]) + 0.5) / 128 - 1  # the eyes, and the mouth's centre


@dataclass(frozen=True)
class AuthorsView:
    """Faces as the released FaceSwapper takes them."""

    image: Tensor  # in [-1, 1], black beyond the picture
    landmarks: Tensor  # their picture, in [0, 1]
    parts: Tensor
    points: np.ndarray  # (B, 68, 2), with integers at pixel centres
    frames: Tensor  # from our crop to this one

    @property
    def face(self) -> Tensor:
        return self.parts[:, FACE].sum(1, keepdim=True)


def authors_view(crops: Crops) -> AuthorsView:
    meshes = crops.mesh.cpu().numpy()
    matrices = [
        similarity(np.vstack([five[:2], five[3:].mean(0)]), _AUTHORS_TEMPLATE) for five in map(five_points, meshes)
    ]
    points = np.stack([transform(mesh[SIXTY_EIGHT, :2], matrix) for mesh, matrix in zip(meshes, matrices, strict=True)])
    points, frames = (points + 1) * (SIZE / 2) - 0.5, frames_of(matrices, crops.image.device)
    drawn = torch.from_numpy(np.stack([landmark_picture(face, SIZE) for face in points])).permute(0, 3, 1, 2) / 255
    image = reframe(resized(crops.image, SIZE) * resized(crops.inside, SIZE), frames, SIZE)
    return AuthorsView(image * 2 - 1, drawn.to(image), reframe(crops.parts, frames, SIZE), points, frames)


def _forehead(view: AuthorsView) -> Tensor:
    """The face above the polygon of the jaw and the raised brows."""
    below = np.zeros((len(view.points), 1, SIZE, SIZE), np.uint8)
    for mask, points in zip(below, view.points, strict=True):
        outline = np.vstack(
            [points[:17], points[26:21:-1] + np.array((10, -40)), points[21:16:-1] + np.array((-10, -40))]
        )
        cv2.fillPoly(mask[0], [outline.round().astype(np.int32)], 1)
        mask[0] = cv2.dilate(mask[0], None)  # type: ignore[call-overload]
    return (view.face - torch.from_numpy(below).to(view.image)).clamp(0, 1)


def authors_mask(target: AuthorsView, source_forehead: float) -> Tensor:
    """The release's post-process: keep the target's hair, and its forehead too if the source's is mostly hidden."""
    forehead = _forehead(target)
    area = (forehead > 0.5).sum((1, 2, 3), keepdim=True)
    mask = 1 - (
        target.parts[:, Part.HAIR, None] + forehead * ((source_forehead < 0.4 * area) & (area >= 500))
    ).clamp_max(1)
    distance = pixel_grid(17, mask.device).norm(dim=1, keepdim=True)
    kernel = (distance.max() - distance) / (distance.max() - distance).sum()
    for _ in range(6):
        mask = mask.minimum(F.conv2d(mask, kernel, padding=8))
    mask = F.conv2d(mask, kernel, padding=8)
    soft = mask * (mask < 0.9)
    return torch.where(mask < 0.9, soft / soft.amax((2, 3), keepdim=True).clamp_min(1e-6), 1)


def _skin_tone(image: Tensor, crops: Crops) -> Tensor:
    return average(to_exposure(resized(image, crops.parts.shape[-1]).clamp(0, 1)), crops.parts[:, Part.SKIN, None])


def _finish(colour: Tensor, alpha: Tensor, targets: Crops, tone: Tensor | None) -> Patch:
    """Bring a result to the target's resolution, and to the skin `tone` if one is given. What covers the face stays."""
    colour = colour.clamp(0, 1)
    if tone is not None:
        face = resized(targets.parts[:, FACE].sum(1, keepdim=True), SIZE)
        colour = to_colour(to_exposure(colour) + face * (tone - _skin_tone(colour, targets))).clamp(0, 1)
    border = ramp(pixel_grid(SIZE, alpha.device).abs().amax(1, keepdim=True), 0.99, 0.9)
    alpha = alpha * border * resized(ramp(targets.parts[:, Part.COVER, None], 0.6, 0.3), SIZE)
    return Patch(resized(colour, targets.size), resized(alpha, targets.size))


@dataclass(frozen=True)
class Code:
    vector: Tensor
    forehead: float  # its area in the source, in pixels
    tone: Tensor


class PaperFaceSwapper(Generator[Code]):
    def __init__(self, weights: Weights, device: torch.device) -> None:
        network = faceswapper.FaceSwapper(faceswapper.PRESETS["paper"])
        weights.load_into(network)
        self.encoder = Engine(weights.sha256, lambda: network.id_encoder, device, export=False)
        self.engine = Engine(weights.sha256, lambda: network, device, export=False)

    def identify(self, photos: Sequence[Crops]) -> Code:
        views = [authors_view(photo) for photo in photos]
        vector = torch.cat([self.encoder(view.image)[0] for view in views]).mean(0, keepdim=True)
        forehead = max(float((_forehead(view) > 0.5).sum()) for view in views)
        return Code(vector, forehead, _skin_tone(photos[0].image, photos[0]))

    def render(self, identity: Code, targets: Crops, look: Look) -> Patch:
        view, code = authors_view(targets), identity.vector.expand(len(targets), -1)
        if look.strength < 1:
            code = torch.lerp(self.encoder(view.image)[0], code, look.strength)
        (swapped,) = self.engine(code, view.image, view.face, view.landmarks)
        back = view.frames.inverse()
        alpha = reframe(authors_mask(view, identity.forehead), back, SIZE, "zeros") * min(1, 4 * look.strength)
        return _finish(
            reframe((swapped + 1) / 2, back, SIZE), alpha, targets, identity.tone if look.skin == "source" else None
        )


def transformer_view(crops: Crops) -> tuple[Tensor, Tensor, Tensor]:
    """The inner face and the background, in [-1, 1], and the semantic map."""
    image, semantics = resized(crops.image, SIZE) * 2 - 1, resized(crops.parts, SIZE)
    face = semantics[:, FACE].sum(1, keepdim=True)
    return image * face, image * (1 - face), semantics


class PaperTransformer(Generator[Sequence[Crops]]):
    def __init__(self, weights: Weights, device: torch.device) -> None:
        network = weights.load_into(transformer.FaceTransformer(transformer.PRESETS["paper"]))
        self.engine = Engine(weights.sha256, lambda: network, device, export=False)

    def identify(self, photos: Sequence[Crops]) -> Sequence[Crops]:
        return photos

    def _nearest_faces(self, photos: Sequence[Crops], targets: Crops) -> Tensor:
        meshes = torch.cat([photo.mesh for photo in photos]).flatten(1)
        nearest = torch.cdist(targets.mesh.flatten(1), meshes).argmin(1)
        return torch.cat([transformer_view(photos[index])[0] for index in nearest.tolist()])

    def render(self, identity: Sequence[Crops], targets: Crops, look: Look) -> Patch:
        face, background, semantics = transformer_view(targets)
        swapped, _ = self.engine(self._nearest_faces(identity, targets), face, background, semantics)
        alpha = ramp(blur(semantics[:, FACE].sum(1, keepdim=True), 0.02), 0.3, 0.9) * look.strength
        return _finish(
            (swapped + 1) / 2, alpha, targets, _skin_tone(targets.image, targets) if look.skin == "target" else None
        )

    def correspondence(self, identity: Sequence[Crops], target: Crops) -> Tensor:
        face, _, semantics = transformer_view(target)
        return picture_of_matches(self.engine, self._nearest_faces(identity, target), face, semantics)
