"""What lies in front of a target's face: the parser's answer, with its known slips put right."""

import numpy as np
from torch import Tensor

from swapcli.generators.imaging import blur, ramp
from swapcli.networks.parser import FACE, SIZE, Part
from swapcli.resample import resized

_COARSE = 32
_GLASSES = np.s_[..., 40:88, 24:104]  # where they sit in a crop
_GLINT = 45  # pixels: no more than this of a dark lens passes for a clear one


def face_and_cover(parts: Tensor) -> tuple[Tensor, Tensor]:
    """The chance of each, (B, 1, 128, 128)."""
    face, cover = parts[:, FACE].sum(1, keepdim=True), parts[:, Part.COVER, None]
    # Doubtful cover counts if it is broad, or beside certain cover or a lens. Otherwise it is a deep wrinkle.
    certain = resized(ramp(cover, 0.55, 0.8) + parts[:, Part.LENS, None], _COARSE)
    certain = certain + ramp(blur(resized(cover, _COARSE), 0.06), 0.17, 0.27)
    doubtful = cover * resized(ramp(blur(certain, 0.08), 0.04, 0.005), SIZE)
    return face + doubtful * face / (1.001 - cover), cover - doubtful


def wears_glasses(parts: Tensor) -> Tensor:
    """(B, 1, 1, 1) in [0, 1]."""
    sure = (2 * parts[_GLASSES][:, Part.LENS, None] - 1).relu()
    return ramp(sure.sum((2, 3), keepdim=True), _GLINT, _GLINT + 30)


def clear_of_glasses(parts: Tensor) -> Tensor:
    """(B, 1, 128, 128): 0 on lenses and as far around them as a frame reaches."""
    return ramp(blur(parts[:, Part.LENS, None] * wears_glasses(parts), 0.05), 0.03, 0.005)
