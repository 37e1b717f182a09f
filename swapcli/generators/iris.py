"""Eye colour. Where the source's eyeballs cannot be drawn, the target's irises take the colour of the source's."""

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.generators.colour import saturation
from swapcli.generators.cover import wears_glasses
from swapcli.generators.eyes import around_irises, from_iris
from swapcli.generators.imaging import average, brightness_of, grey, pixel_grid, ramp, to_colour, to_exposure
from swapcli.networks.parser import FACE
from swapcli.resample import sample

IRIS = 3  # brightness and brownness, each multiplied by the third number, their certainty, so that means are right
_BROWN = (0.5, 0, -0.5)  # eyes run from blue to brown. Any other tint is the light's, a lens's or the lids'
_BLUEST_AND_BROWNEST = -0.7, 0.6
_VEIL = 0.3  # how much paler an iris looks through a lens
_MOST_LIGHTER = 1.2  # in exposure. A dark iris has too little pattern for more


def _light(tone: Tensor) -> Tensor:
    """About half of the skin's brightness and colour is its own."""
    return 0.5 * tone


def _measured(crops: Crops) -> tuple[Tensor, Tensor]:
    """The exposure of both irises together, without their pupils and glints, and how sure that is."""
    grid = pixel_grid(16, crops.mesh.device)
    where, opening = (torch.cat(both, 3) for both in zip(*around_irises(crops.mesh, grid), strict=True))
    ring = ramp((grid.norm(dim=1, keepdim=True) - 0.6).abs(), 0.3, 0.15).repeat(1, 1, 1, 2)
    shown = ring * opening * ramp(sample(crops.parts[:, FACE].sum(1, keepdim=True), where), 0.6, 0.9)
    exposure = to_exposure(sample(crops.image, where))
    colour = average(exposure, shown)
    for _ in range(2):
        colour = average(exposure, shown * ramp(grey(exposure - colour), 0.7, 0.2))
    return colour, ramp(average(shown, torch.ones_like(shown)) / ring.mean(), 0.08, 0.25)


def iris_of(crops: Crops, tone: Tensor) -> Tensor:
    """(B, 3, 1, 1). `tone` is the skin's exposure."""
    colour, sure = _measured(crops)
    colour = colour - _light(tone) - _VEIL * wears_glasses(crops.parts)
    brown = (colour[:, :1] - colour[:, 2:]).clamp(*_BLUEST_AND_BROWNEST)
    return torch.cat([grey(colour) * sure, brown * sure, sure], 1)


def recolour_irises(picture: Tensor, where: Tensor, share: Tensor, iris: Tensor, targets: Crops, tone: Tensor) -> None:
    """In place, in a part of the targets whose pixels come from `where`. `share` is 1 on the eyeballs."""
    (own, sure), light = _measured(targets), _light(tone)
    level, brown = (iris[:, :2] / iris[:, 2:].clamp_min(1e-3)).split(1, 1)
    most = _MOST_LIGHTER * (1 - 0.75 * wears_glasses(targets.parts))  # or eyes would glow behind a tinted lens
    lighter = (level + grey(light - own)).minimum(most)
    tint = (brown * brown.new_tensor(_BROWN)[:, None, None] + light - grey(light)) * saturation(tone)
    bright, radius = brightness_of(picture), from_iris(targets.mesh, where)[0].norm(dim=1, keepdim=True)
    above = bright - grey(own)
    # The white and the glints stay as bright as they are; the pupil, the rim and the lashes as dark.
    dark = ramp((radius - 0.6).abs(), 0.17, 0.42).maximum(ramp(above, -0.2, -1)) * ramp(lighter, 0, 0.4)
    share = share * ramp(radius, 1.15, 0.85) * ramp(above, 2, 0.6) * (1 - dark) * sure * iris[:, 2:]
    picture.lerp_(to_colour(bright + lighter - 0.3 * lighter.relu() * above + tint), share)
