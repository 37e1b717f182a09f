"""Making a swap a part of its picture, by contrast, tone and edges. They matter more to viewers than to recognisers."""

import torch
from torch import Tensor

from swapcli.generators.correction import Correction, broad_of
from swapcli.generators.face_model import FaceModel
from swapcli.generators.imaging import average, blur, exposure_slope, grey, ramp, spread, to_colour, to_exposure
from swapcli.generators.mesh import Layers
from swapcli.resample import sample

_STARKEST, _FLATTEST = 1.1, 0.55  # the features' contrast, over the target's; and the least share of it that is kept
_TONED = 0.7  # of the way to the target's tones


def blended(layers: Layers, correction: Correction, model: FaceModel) -> Correction:
    swap = correction.shaded(layers.face, layers.window)
    before, theirs = (to_exposure(picture.clamp(0, 1)) for picture in (swap, layers.target))
    # In video a correction glides between key frames, so it cannot follow the edge of a hand.
    shown = layers.scene.on_mesh * (1 if layers.moving else layers.scene.visible)
    opacity, uv = layers.opacity, layers.uv
    ours = before - _starkness(before, theirs, opacity)
    skin = opacity * sample(model.atlas.skin(64), uv) * ramp(uv[:, 1:], 0.75, 0.55)  # above any beard
    ours = ours + _toning(ours, theirs, skin)
    ours = ours + _seam(theirs - ours, shown, opacity, uv)
    return correction.brightened((to_colour(ours) - to_colour(before)) / exposure_slope(broad_of(layers.face)))


def _starkness(ours: Tensor, theirs: Tensor, opacity: Tensor) -> Tensor:
    """The part of its features' contrast that makes a face look painted in a soft picture."""
    both = torch.cat([grey(ours), grey(theirs)], 1)
    features = blur(both, 0.01) - spread(both, opacity + 1e-4, 0.1, doubt=1e-6)
    own, usual = (average(features.abs(), opacity) + 1e-3).split(1, 1)
    return features[:, :1] * (1 - (_STARKEST * usual / own).clamp(_FLATTEST, 1))


def _tones(exposure: Tensor, skin: Tensor) -> tuple[Tensor, Tensor]:
    """The skin's mean colour, and that of its lit parts."""
    mean = average(exposure, skin)
    above = grey(exposure - mean).relu()
    return mean, average(exposure, skin * (10 * above.square() + 1e-3))


def _toning(ours: Tensor, theirs: Tensor, skin: Tensor) -> Tensor:
    """Towards the target's skin and highlights. Brows, eyes and beards stay as dark as they are."""
    broad = spread(torch.cat([ours, theirs], 1), skin + 1e-4, 0.05, doubt=1e-6).chunk(2, 1)  # a glint is not to grow
    (mean, lit), (their_mean, their_lit) = (_tones(each, skin) for each in broad)
    share = (grey(broad[0] - mean) / (grey(lit - mean) + 0.05)).clamp(0, 1.2)
    return torch.lerp(their_mean - mean, their_lit - lit, share) * ramp(grey(ours - mean), -1.5, -0.3) * _TONED


def _seam(lacking: Tensor, shown: Tensor, opacity: Tensor, uv: Tensor) -> Tensor:
    """What joins a face to its surroundings. Where a cheek turns away, the atlas's fade is under a pixel wide."""
    edge = opacity * ramp(blur(shown, 0.015), 0.98, 0.75)
    across, down = uv.split(1, 1)
    eyes = ramp(across.abs(), 0.85, 0.7) * ramp(down, -0.85, -0.72) * ramp(down, -0.1, -0.25)  # and brows: they stay
    return spread(lacking, edge, 0.025, doubt=2e-3) * ramp(blur(shown, 0.045), 1, 0.55) * (1 - eyes)
