"""The optician's word on glasses, worked into the parser's."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.networks.optician import BAND, SIZE, Optician, worn
from swapcli.networks.parser import Part
from swapcli.resample import resized
from swapcli.runtime import Engine
from swapcli.weights.store import shipped

PARSED = np.s_[..., 36:84, 16:112]  # the optician's band, at the parser's size
_SURE = 0.7  # of a frame, at most: it is found thicker than it is, and colour must settle the rest


class Glasses:
    def __init__(self, device: torch.device) -> None:
        weights = shipped("optician")
        self.engine = Engine(weights.sha256, lambda: weights.load_into(Optician()), device)

    def __call__(self, crops: Tensor) -> Tensor:
        """(B, 2, 48, 96): the chance of glasses and of their frame, in the band. Zero on a face that wears none."""
        (logits,) = self.engine(resized(crops, SIZE)[BAND])
        return F.avg_pool2d(logits.sigmoid(), 2) * (worn(logits) / 2 + 0.5).clamp(0, 1)


def grown(chances: Tensor, reach: int) -> Tensor:
    """Ten times as fast as max-pooling."""
    return F.pad(chances, [reach] * 4).unfold(2, 2 * reach + 1, 1).amax(4).unfold(3, 2 * reach + 1, 1).amax(4)


def wear(parts: Tensor, glasses: Tensor) -> Tensor:
    """Put `glasses` in place of the parser's own lenses, in place. Dark glasses stay its cover."""
    band, (whole, frame) = parts[PARSED], glasses.split(1, 1)
    skin, nose, lens, cover = (band[:, part, None] for part in (Part.SKIN, Part.NOSE, Part.LENS, Part.COVER))
    seen_through = ((1 - cover) * whole).sum((2, 3), keepdim=True) / (whole.sum((2, 3), keepdim=True) + 1)
    # Its unsure cover goes too: around a lens that is not there, and inside a clear one.
    guessed = (3 * grown(lens, 3)).clamp_max(1) * (1 - grown(whole, 2))
    guessed = guessed.maximum(whole * (5 * seen_through - 2).clamp(0, 1)) * cover * (1.5 - 1.5 * cover).clamp_max(1)
    cover -= guessed
    skin += lens + guessed
    lens.copy_((skin + nose) * whole)
    skin *= 1 - whole
    nose *= 1 - whole
    band *= 1 - _SURE * frame
    cover += _SURE * frame
    return parts
