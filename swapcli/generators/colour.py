"""Carrying texture between photos that were graded differently. Maps are exposures; grades are matrices (B, 3, 3)."""

import torch
from torch import Tensor

from swapcli.generators.imaging import average, grey, hinge, ramp, spread
from swapcli.generators.window import Window

_USUAL_CONTRAST = 0.5  # the spread of skin's brightness in a portrait
_USUAL_BLOTCHING = 0.085  # and of its colour
_BLACK = -3.0  # the exposure of a pupil, whatever the skin's
_GRID = 32


def recolour(maps: Tensor, grade: Tensor) -> Tensor:
    return (grade @ maps.flatten(2)).unflatten(2, maps.shape[2:])


def saturation(tone: Tensor) -> Tensor:
    """(B, 1, 1, 1): 0 for the skin of a black-and-white photo, 1 for any real colour."""
    return ramp((tone - grey(tone)).abs().amax(1, keepdim=True), 0.02, 0.25)


def cast_of(skin: Tensor, weight: Tensor) -> Tensor:
    """(B, 3, 1, 1): how the skin's colour shifts as it gets brighter."""
    brightness = grey(skin)
    return average((skin - brightness) * brightness, weight) / (average(brightness.square(), weight) + 0.02)


def _grade(contrast: Tensor, colour: Tensor, cast: Tensor) -> Tensor:
    """Scale brightness and colour apart, and tie some colour to the brightness."""
    mean = torch.full((3, 3), 1 / 3, device=cast.device)
    return ((contrast + cast) * mean[:, None] + colour * (torch.eye(3, device=cast.device) - mean)[:, None])[:, :, 0]


def neutralising(skin: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """The grade that makes a photo ordinary, and the share of its colours that is the face's and not the lamps'.

    `skin` has its mean taken out.
    """
    cast, brightness = cast_of(skin, weight), grey(skin)
    contrast = (_USUAL_CONTRAST / average(brightness.square(), weight).sqrt().clamp_min(0.1)) ** 0.6
    blotching = average(grey((skin - brightness * (1 + cast)).square()), weight).sqrt()
    colour = (_USUAL_BLOTCHING / blotching.clamp_min(1e-3)).clamp_max(1)
    return _grade(contrast.clamp(0.6, 1.25), colour, -colour * cast), 0.2 + 0.8 * ramp(blotching, 0.14, 0.09)


def matching(skin: Tensor, weight: Tensor, tone: Tensor) -> Tensor:
    """The grade that gives an ordinary texture this photo's colour, and some of its contrast."""
    contrast = (average(grey(skin - tone).square(), weight).sqrt() / _USUAL_CONTRAST) ** 0.25
    return _grade(contrast.clamp(0.75, 1.05), saturation(tone), cast_of(skin - tone, weight))


def lighten_only_skin(face: Tensor, skin: Tensor, own_tone: Tensor, tone: Tensor, window: Window) -> None:
    """In place. Scaled with the skin, a dark face that is made lighter would have grey irises and an oily gloss."""
    stretch = ((grey(tone) - _BLACK) / (grey(own_tone) - _BLACK).clamp_min(0.5)).clamp(0.9, 2)
    bright = grey(face)
    above = bright - window.fine(spread(window.coarse(bright, _GRID), window.coarse(skin, _GRID), 0.15))
    blacks, gloss = hinge(-0.3 - above, 0.55), hinge(above - 0.15, 0.55)
    face -= blacks * (1.1 * stretch - 1).relu() + gloss * (1 - 1 / stretch).relu()
