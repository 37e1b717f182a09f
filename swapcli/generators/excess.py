"""What a network paints to please a recogniser, and no real face shows. Each is an exposure, to be taken off again."""

import torch.nn.functional as F
from torch import Tensor

from swapcli.generators.colour import cast_of
from swapcli.generators.correction import SIZE, broad_of
from swapcli.generators.face_model import FaceModel
from swapcli.generators.imaging import average, blur, exposure_slope, grey, hinge, ramp, spread, to_exposure
from swapcli.generators.lighting import broad_light
from swapcli.generators.mesh import Layers
from swapcli.resample import resized, sample

_GRID = 64
_PALEST, _DARKEST_LIPS, _DARKEST = 0.3, -0.6, -1.3  # against the skin nearby
_UNNOTICED = 0.04  # a shift in colour


def excess_light(bright: Tensor, painted: Tensor, layers: Layers, model: FaceModel) -> Tensor:
    """Gloss and pale lips tell of a dark face, and dark lips of a pale one. On the other they are oil and soot."""
    lips = ramp(sample(model.atlas.depth("mouth", _GRID), layers.uv), -0.2, -0.12)
    above, painted = blur(bright, 0.012) - broad_light(bright, layers.opacity * (1 - lips)), grey(painted)
    glare = hinge(above - _PALEST, 0.28).minimum(painted.relu())
    return glare - hinge(_DARKEST + lips * (_DARKEST_LIPS - _DARKEST) - above, 0.28).minimum((-painted).relu())


def ghost_of_glasses(painted: Tensor, layers: Layers, model: FaceModel) -> Tensor | float:
    """The bar across the nose that a network copies from a source whose eyes were behind glasses."""
    if (guessed := layers.source.guessed) is None:
        return 0.0
    hidden = ramp(average(guessed, ramp(model.atlas.depth("eyes", guessed.shape[-1]), -0.15, -0.1)), 0.6, 0.85)
    if not hidden.any():
        return 0.0
    across, down = layers.uv.split(1, 1)
    bridge = ramp(across.abs(), 0.2, 0.1) * ramp(down, -0.75, -0.65) * ramp(down, -0.2, -0.3) * layers.opacity
    return (painted - spread(painted, bridge, 0.1, doubt=1e-4)) * bridge * hidden


def pallor(swap: Tensor, beard: Tensor, layers: Layers, model: FaceModel) -> Tensor:
    """Skin that is greener or bluer than the target's own at that brightness looks dirty."""
    render, ours, theirs = (
        blur(resized(picture.clamp(0, 1), _GRID), 0.02) for picture in (layers.face, swap, layers.target)
    )
    uv = resized(layers.uv, _GRID)
    away = ramp(sample(model.atlas.depth("openings", _GRID), uv), -0.1, -0.2)
    skin, theirs = resized(layers.opacity, _GRID) * away, to_exposure(theirs)
    tone = average(theirs, skin)
    cast = cast_of(theirs - tone, skin)

    def cold(picture: Tensor) -> Tensor:
        """Green and blue, over red."""
        off = to_exposure(picture) - tone
        off = off - cast * grey(off)
        return off[:, 1:] - off[:, :1]

    # Brows, eyes and beards are as cold as the source has them.
    bare = away * ramp(uv[:, 1:], -0.45, -0.3) * (1 - ramp(beard, 0.2, 0.6) * ramp(uv[:, 1:], 0, 0.2))
    # But no colder than plain grey: on a less ruddy face, a grey beard would be blue.
    own, off_eyes = to_exposure(ours), ramp(sample(model.atlas.depth("eyes", _GRID), uv), -0.02, -0.08)
    beyond_grey = (own[:, 1:] - own[:, :1] - (tone[:, 1:] - tone[:, :1]).relu()) * off_eyes
    excess = cold(ours) - cold(render).relu() * (1 - 0.75 * bare) - _UNNOTICED
    excess = F.pad(excess.maximum(beyond_grey).relu(), (0, 0, 0, 0, 1, 0))
    return resized((excess - grey(excess)) * exposure_slope(ours), SIZE) / exposure_slope(broad_of(layers.face))
