"""Loose hairs, wire frames and lettering are no part of a face. A source's stay behind, and a target's in front."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.generators.base import Patch
from swapcli.generators.cover import wears_glasses
from swapcli.generators.detail import grain
from swapcli.generators.imaging import blur, ramp, spread, to_colour, to_exposure
from swapcli.networks.parser import FACE, Part
from swapcli.networks.spotter import SIZE, WINDOW, Spotter
from swapcli.resample import resized
from swapcli.runtime import Engine
from swapcli.weights.store import shipped

_SURE = 0.85  # a mark must be this likely somewhere along its length
_FEWEST = 12  # such pixels


class Lifted(NamedTuple):
    """One face with its marks lifted off."""

    bare: Crops
    marked: Tensor  # the image as it was

    def put_back(self, patch: Patch) -> Patch:
        """In place, onto a swap of `bare`."""
        if self.bare.image is not self.marked:
            where = (self.bare.image != self.marked).nonzero(as_tuple=True)
            marks = to_exposure(self.marked[where]) - to_exposure(self.bare.image[where])
            patch.colour[where] = to_colour(to_exposure(patch.colour[where]) + marks).clamp(0, 1)
        return patch


def _reaching(marks: Tensor, *places: Tensor) -> Tensor:
    """The marks (1, 1, S, S) that have some pixels in each of the places."""
    count, labels = cv2.connectedComponents((marks[0, 0] > 0).byte().cpu().numpy())
    kept = np.all([np.bincount(labels[each[0, 0].cpu().numpy()], minlength=count) >= _FEWEST for each in places], 0)
    return marks * torch.from_numpy(kept.take(labels.astype(int))).to(marks.device)


class Strays:
    def __init__(self, device: torch.device) -> None:
        weights = shipped("spotter")
        self.engine = Engine(weights.sha256, lambda: weights.load_into(Spotter()), device)

    def off_source(self, photo: Crops) -> Crops:
        return self._without(photo)

    def off_target(self, photo: Crops) -> Lifted:
        """Only what hangs from the hair or the glasses. A mark on its own may be a scar or a tattoo, and must go."""
        glasses = photo.parts[:, [Part.LENS, Part.COVER]].sum(1, keepdim=True) * wears_glasses(photo.parts)
        anchors = resized(blur(photo.parts[:, Part.HAIR, None] + glasses, 0.02), SIZE) > 0.15
        return Lifted(self._without(photo, anchors), photo.image)

    def _without(self, photo: Crops, *anchors: Tensor) -> Crops:
        small = resized(photo.image, SIZE)
        chances = torch.zeros_like(small[:, :1])
        chances[WINDOW] = self.engine(small[WINDOW].contiguous())[0].sigmoid()
        face = resized(ramp(photo.parts[:, FACE].sum(1, keepdim=True), 0.2, 0.6), SIZE)
        marks = _reaching(ramp(chances, 0.3, 0.6) * face, chances * face > _SURE, *anchors)
        if not marks.any():
            return photo
        # A brow beside a frame can pass for a part of it. A real mark only crosses a brow or an eye.
        features = resized(ramp(photo.parts[:, Part.EYE : Part.BROW + 1].sum(1, keepdim=True), 0.1, 0.5), SIZE)
        marks = marks * (1 - features * ramp(spread(marks, features, 0.07, doubt=1e-3), 0.35, 0.5))
        skin = face * (1 - ramp(chances, 0.15, 0.4)) + 1e-4
        fill = spread(small, skin, 0.012, spread(small, skin, 0.04, doubt=1e-8), doubt=0.03)
        fill, marks = resized(torch.cat([fill, marks], 1), photo.size).split((3, 1), 1)
        if photo.size > SIZE:
            fill = fill + grain(photo.image, SIZE / photo.size)
        return replace(photo, image=torch.lerp(photo.image, fill.clamp(0, 1), marks))
