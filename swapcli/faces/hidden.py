"""A face that is to be hidden. The parser can take its tattoos and moles for objects, which a swap would leave."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from swapcli.faces.crops import Crops
from swapcli.networks.parser import FACE, Part

_MOLE, _HALF_A_CHEEK = 4, 400  # in pixels at the parser's size
_MARGIN = np.ones((5, 5), np.uint8)


def _marks(parts: np.ndarray) -> np.ndarray:
    """Islands in the face. A real object is held from outside it, or rests on glasses or in the mouth."""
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
    """The crops as `anonymous`, and with their marks counted as skin."""
    marks = torch.from_numpy(np.stack([_marks(parts) for parts in crops.parts.cpu().numpy()])).to(crops.parts.device)
    skin = torch.eye(len(Part), device=marks.device)[Part.SKIN, :, None, None]
    return replace(crops, parts=torch.where(marks[:, None], skin, crops.parts), anonymous=True)
