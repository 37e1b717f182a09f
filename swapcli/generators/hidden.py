"""A face that is to be hidden. Its moles and tattoos are painted out first, so that no later step can show them.

A swap leaves what the parser takes for an object, fades out at its edges, and borrows lids, lips and shading.
"""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from swapcli.faces.crops import Crops, as_pixels
from swapcli.faces.topology import NOSTRILS, OPENINGS
from swapcli.generators.imaging import blur, centres, grey, ramp, spread
from swapcli.networks.parser import FACE, SIZE, Part
from swapcli.resample import resized

_MOLE, _HALF_A_CHEEK = 4, 400  # in pixels at the parser's size
_MARGIN = np.ones((5, 5), np.uint8)
_WIDER_THAN_A_SPOT = 9
_COARSE = 64
_MARKABLE = [Part.SKIN, Part.NOSE, Part.LENS, Part.BROW]
_FEATURES = [*(point for opening in OPENINGS for edge in opening for point in edge), *NOSTRILS]


def _islands(parts: np.ndarray) -> np.ndarray:
    """Marks that pass for objects. A real object is held from outside the face, or rests on glasses or in the mouth."""
    face, found = parts[FACE].sum(0), np.zeros(parts.shape[1:], np.uint8)
    explained = cv2.dilate((parts[Part.LENS] + parts[Part.MOUTH] > 0.3).astype(np.uint8), _MARGIN) > 0
    for least in (0.8, 0.55, 0.3):  # mere doubt can join a mark to the outline
        pieces = cv2.connectedComponents(((face < least) | explained).astype(np.uint8))[1].astype(int)
        area, hair = np.bincount(pieces.ravel()), np.bincount(pieces.ravel(), parts[Part.HAIR].ravel())
        islands = (area >= _MOLE) & (area < _HALF_A_CHEEK) & (hair < 0.2 * area)
        islands[pieces[explained]] = islands[0] = False
        found |= islands[pieces]
    return cv2.dilate(found, _MARGIN) > 0


def to_be_hidden(crops: Crops) -> Crops:
    """The crops as `anonymous`, and with skin in place of the marks that pass for objects."""
    found = np.stack([_islands(parts) for parts in crops.parts.cpu().numpy()])
    if not found.any():
        return replace(crops, anonymous=True)
    islands = torch.from_numpy(found).to(crops.parts.device)[:, None]
    around = spread(resized(crops.image, SIZE), crops.parts[:, Part.SKIN, None] * ~islands + 1e-4, 0.06, doubt=1e-8)
    parts = torch.where(islands, torch.eye(len(Part), device=islands.device)[Part.SKIN, :, None, None], crops.parts)
    return replace(_painted(crops, around, islands.float()), parts=parts, anonymous=True)


def unmarked(crops: Crops, strength: float) -> Crops:
    """Without any spot or line that is darker than most of the skin around it, apart from its features."""
    small = resized(crops.image, SIZE)
    medians = np.stack([cv2.medianBlur(as_pixels(each), _WIDER_THAN_A_SPOT) for each in small])
    usual = torch.from_numpy(medians).to(small.device).permute(0, 3, 1, 2) / 255
    darker = ramp(grey(usual - small) / (grey(usual) + 0.1), 0.04, 0.1)
    across, down = (crops.mesh[:, _FEATURES, :2, None] - centres(_COARSE, small.device)).square().unbind(2)
    clear = resized(ramp((across[:, :, None] + down[..., None]).amin(1, keepdim=True).sqrt(), 0.025, 0.05), SIZE)
    clear = clear * ramp(blur(crops.parts[:, Part.BACKGROUND, None], 0.014), 0.25, 0.05)  # or the outline is smeared
    skin = ramp(crops.parts[:, _MARKABLE].sum(1, keepdim=True), 0.3, 0.6) * clear
    return _painted(crops, usual, ramp(blur(darker * skin, 0.014), 0.03, 0.2) * skin * strength)


def _painted(crops: Crops, fill: Tensor, marks: Tensor) -> Crops:
    return replace(crops, image=torch.lerp(crops.image, resized(fill, crops.size), resized(marks, crops.size)))
