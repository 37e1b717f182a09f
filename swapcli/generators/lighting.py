"""Putting the source's face in the target's light.

The difference between two faces holds both light and identity. Light is smooth or one-sided, and faces are nearly
symmetric; so the one-sided part of the difference is taken in some detail, and the rest only broadly.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.steady import steady_maps
from swapcli.generators.colour import matching, recolour
from swapcli.generators.face_model import FaceModel
from swapcli.generators.imaging import average, grey, pixel_grid, ramp, spread, to_exposure
from swapcli.networks.parser import SIZE, Part
from swapcli.resample import resized, sample

LIGHT_SIZE = 48


@dataclass(frozen=True)
class Light:
    grade: Tensor  # (B, 3, 3), for the source's texture
    gain: Tensor  # (B, 3, 48, 48): exposure to add to it then, in the atlas
    tone: Tensor  # (B, 3, 1, 1): the target's skin

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.grade[rows], self.gain[rows], self.tone[rows])


def broad_light(maps: Tensor, weight: Tensor) -> Tensor:
    """The level of the skin around each point."""
    small = resized(weight + 1e-4, 32)
    return resized(spread(resized(maps * weight, 32) / small, small, 0.15), maps.shape[-1])


def _lit_skin(crops: Crops, model: FaceModel) -> tuple[Tensor, Tensor, Tensor]:
    """Exposure (B, 3, 48, 48) in the atlas, where the camera sees bare skin, and where it is too black to tell."""
    atlas = model.atlas
    positions = atlas.positions(crops.mesh, LIGHT_SIZE)
    skin = crops.parts[:, Part.SKIN : Part.LENS + 1].sum(1, keepdim=True)
    seen = sample(torch.cat([resized(crops.image, SIZE), ramp(skin, 0.6, 0.95)], 1), positions)
    exposure, other = to_exposure(seen[:, :3]), sample(1 - skin - crops.parts[:, Part.HAIR, None], positions)
    openings = atlas.depth("openings", LIGHT_SIZE)
    inside = ramp(atlas.depth("face", LIGHT_SIZE), -0.02, 0.04) * ramp(openings, -0.03, -0.1)
    weight = seen[:, 3:].square() * ramp(model.facing(positions), 0, 0.3) + 1e-4
    return exposure, weight * inside, other * ramp(grey(exposure), -2, -2.4) * inside


def relight(texture: Tensor, targets: Crops, model: FaceModel) -> Light:
    """`texture` is the source's, (B or 1, 3, 48, 48)."""
    target, weight, black = _lit_skin(targets, model)
    tone = average(target, weight)
    grade = matching(target, weight, tone)
    difference = target - recolour(texture, grade)
    gain = spread(difference, weight, 0.5, average(difference, weight))
    rest = difference - gain
    gain = gain + spread((rest - rest.flip(3)) / 2, weight * weight.flip(3), 0.12, doubt=0.1)
    # Towards the outline the two faces must agree closely, or there is a seam.
    rim = ramp(model.atlas.depth("face", LIGHT_SIZE), 0.13, 0.02)
    gain = gain + rim * spread(difference - gain, weight * rim, 0.08, doubt=0.04)
    # The forehead is only partly replaced: a highlight must run across it, and a hat's shadow must not.
    forehead = ramp(pixel_grid(LIGHT_SIZE, gain.device)[:, 1:], -0.58, -0.8)
    gain = gain + forehead * spread(difference - gain, weight * forehead, 0.05, doubt=0.01)
    # A shadow that is nearly black stays so. The parser takes parts of it for objects, which would stand out as blots.
    level, excess = spread(torch.cat([grey(target), difference - gain], 1), weight + black, 0.06).split((1, 3), 1)
    gain = gain + excess * ramp(level, -1.2, -2) * ramp(level - grey(tone), -0.3, -0.8) * ramp(grey(excess), 0, -0.3)
    if targets.consecutive:  # the pattern is steadied; the overall level must follow a flash at once
        gain = steady_maps(gain - tone, jitter=0.15) + tone
    return Light(grade, gain, tone)
