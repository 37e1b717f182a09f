"""What lies in front of a target's face: the parser's answer, with its known slips put right."""

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from swapcli.generators.imaging import blur, ramp
from swapcli.networks.parser import FACE, SIZE, Part
from swapcli.resample import resized

_COARSE = 32
_GLASSES = np.s_[..., 40:88, 24:104]  # where they sit in a crop
_BAGS = 45  # pixels: lenses that small are mostly bags under the eyes


def face_and_cover(parts: Tensor) -> tuple[Tensor, Tensor]:
    """The chance of each, (B, 1, 128, 128)."""
    face, cover = parts[:, FACE].sum(1, keepdim=True), parts[:, Part.COVER, None]
    # Doubtful cover counts if it is broad, or beside certain cover or a lens. Otherwise it is a deep wrinkle.
    certain = resized(ramp(cover, 0.55, 0.8) + parts[:, Part.LENS, None], _COARSE)
    certain = certain + ramp(blur(resized(cover, _COARSE), 0.06), 0.17, 0.27)
    doubtful = cover * resized(ramp(blur(certain, 0.08), 0.04, 0.005), SIZE)
    face, cover, rims = face + doubtful * face / (1.001 - cover), cover - doubtful, _rims(parts)
    return face * (1 - rims), cover + rims * (1 - cover)


def wears_glasses(parts: Tensor) -> Tensor:
    """(B, 1, 1, 1) in [0, 1]."""
    sure = (2 * parts[_GLASSES][:, Part.LENS, None] - 1).relu()
    return ramp(sure.sum((2, 3), keepdim=True), _BAGS, _BAGS + 30)


def clear_of_glasses(parts: Tensor) -> Tensor:
    """(B, 1, 128, 128): 0 on lenses and as far around them as a frame reaches."""
    return ramp(blur(parts[:, Part.LENS, None] * wears_glasses(parts), 0.05), 0.03, 0.005)


def _rims(parts: Tensor) -> Tensor | float:
    """A wire or the bare edge of a lens is too thin for the parser, but it lies where the lens ends."""
    band, worn = parts[_GLASSES], wears_glasses(parts)
    if not worn.any():
        return 0.0
    lens, eyes = band[:, Part.LENS, None] * worn, _grown(band[:, Part.EYE, None], 1)
    glass = F.avg_pool2d((1.5 * lens + 2 * eyes * _grown(lens, 4)).clamp_max(1), 3, 1, 1)
    edge = (1.6 * (_grown(glass, 1) + _grown(-glass, 1))).clamp_max(1)
    return F.pad(edge * (1 - eyes), (24, 24, 40, 40))


def _grown(maps: Tensor, reach: int) -> Tensor:
    return F.max_pool2d(F.max_pool2d(maps, (1, 2 * reach + 1), 1, (0, reach)), (2 * reach + 1, 1), 1, (reach, 0))
