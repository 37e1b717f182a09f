"""Taking out of a source what belongs to the photo and not to the person: hard light, glints, a mirrored nose."""

from dataclasses import replace

import torch
from torch import Tensor

from swapcli.generators.appearance import Appearance
from swapcli.generators.face_model import face_model
from swapcli.generators.imaging import average, blur, grey, spread
from swapcli.networks.restorer import SIZE, Restorer
from swapcli.resample import resized
from swapcli.runtime import Engine
from swapcli.weights.store import shipped

_ORDINARY = 0.22  # a change in exposure that is within the restorer's doubt
_GRAIN = 0.08  # and the most that pores and stubble vary by


def _beyond_grain(detail: Tensor) -> Tensor:
    """The share of it that is too strong to be the skin's own."""
    return 1 - grey(detail).div_(_GRAIN).square_().add_(1).rsqrt_()


def _as_stark_as(photo: Tensor, usual: Tensor, skin: Tensor) -> Tensor:
    """A mean of many photos has pale lashes, nostrils and creases. Deepen those that this photo has too."""
    own, lines = (grey(each) - spread(grey(each), skin, 0.06) for each in (photo, usual))
    lines = lines.clamp_max(0) * skin
    deeper = blur((own - lines) * lines, 0.05) / (blur(lines.square(), 0.05) + 1e-3)
    return usual + lines * deeper.clamp(0, 2)


class Restore:
    def __init__(self, device: torch.device) -> None:
        weights = shipped("restorer")
        self.engine = Engine(weights.sha256, lambda: weights.load_into(Restorer()), device)
        self.skin = face_model(device).atlas.skin(SIZE)

    def __call__(self, photos: Appearance) -> Appearance:
        """Each in one view. The restorer's own face is bland, so it is taken only where the photo is far from it."""
        texture = photos.texture[:, 0]
        small, size, skin = resized(texture, SIZE), texture.shape[-1], self.skin.expand(len(texture), -1, -1, -1)
        usual = _as_stark_as(small, small + self.engine(small)[0], skin)
        change = spread(usual - small, skin, 0.008)
        change = change - average(change, skin)
        broad = spread(change, skin, 0.015)
        oddness = blur(grey((2 * broad - grey(broad)).square()), 0.08)  # a stain shows more than a shadow
        share = (1 - _ORDINARY**2 / oddness).relu()
        restored = resized(small + share * torch.lerp(broad, change, _beyond_grain(change - broad)), size)
        fine = texture - resized(small, size)
        kept = 1 - resized(share * skin, size) * _beyond_grain(fine)
        return replace(photos, texture=restored.addcmul_(fine, kept)[:, None])
