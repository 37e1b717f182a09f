"""Taking loose hairs, wire frames and lettering off a source's face, or every swap would bear them."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.generators.cover import clear_of_glasses
from swapcli.generators.detail import grain
from swapcli.generators.imaging import ramp, spread
from swapcli.networks.parser import FACE, Part
from swapcli.networks.spotter import SIZE, WINDOW, Spotter
from swapcli.resample import resized
from swapcli.runtime import Engine
from swapcli.weights.store import shipped

_SURE, _FEWEST = 0.75, 12  # a mark must be this likely, in this many pixels somewhere along its length


def _confirmed(marks: Tensor, sure: Tensor) -> Tensor:
    """The marks (1, 1, S, S) that hold enough `sure` pixels."""
    count, labels = cv2.connectedComponents((marks[0, 0] > 0).byte().cpu().numpy())
    kept = np.bincount(labels[sure[0, 0].cpu().numpy()], minlength=count) >= _FEWEST
    return marks * torch.from_numpy(kept[labels.astype(int)]).to(marks.device)


class Clean:
    def __init__(self, device: torch.device) -> None:
        weights = shipped("spotter")
        self.engine = Engine(weights.sha256, lambda: weights.load_into(Spotter()), device)

    def __call__(self, photo: Crops) -> Crops:
        """One crop, with skin in place of its marks."""
        small = resized(photo.image, SIZE)
        chances = torch.zeros_like(small[:, :1])
        chances[WINDOW] = self.engine(small[WINDOW])[0].sigmoid()
        # Behind glasses that the optician sees, the face is guessed anyway.
        face = resized(ramp(photo.parts[:, FACE].sum(1, keepdim=True), 0.2, 0.6) * clear_of_glasses(photo.parts), SIZE)
        marks = _confirmed(ramp(chances, 0.2, 0.4) * face, chances * face > _SURE)
        if not marks.any():
            return photo
        # A brow beside a frame can pass for a part of it. A real mark only crosses a brow or an eye.
        features = resized(ramp(photo.parts[:, Part.EYE : Part.BROW + 1].sum(1, keepdim=True), 0.1, 0.5), SIZE)
        marks = marks * (1 - features * ramp(spread(marks, features, 0.07, doubt=1e-3), 0.35, 0.5))
        skin = face * ramp(chances, 0.3, 0.1) + 1e-4
        fill = spread(small, skin, 0.012, spread(small, skin, 0.04, doubt=1e-8), doubt=0.03)
        fill, marks = resized(torch.cat([fill, marks], 1), photo.size).split((3, 1), 1)
        if photo.size > SIZE:
            fill = fill + grain(photo.image, SIZE / photo.size)
        return replace(photo, image=torch.lerp(photo.image, fill.clamp(0, 1), marks))
