"""Taking off a target's beard. The new face covers most of it, but its edge would be left as a strap under the jaw."""

from dataclasses import replace

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.topology import JAW
from swapcli.generators.appearance import Appearance
from swapcli.generators.face_model import FaceModel
from swapcli.generators.imaging import average, blur, grey, pixel_grid, ramp, spread, to_colour, to_exposure
from swapcli.generators.keys import glided, key_frames
from swapcli.networks.parser import FACE, SIZE, Part
from swapcli.resample import resized, sample

_NOSE_TIP = 1
_GRID = 64
_FINE = 192  # the atlas size at which whiskers show


def shaved_like(source: Appearance, targets: Crops, model: FaceModel, strength: float) -> Crops:
    """The targets with skin in place of a beard, unless the source has as much of one."""
    ends = key_frames(targets, len(targets))  # the amount glides, so that it cannot flicker
    coarse = model.atlas.positions(ends.mesh, _GRID)
    exposure = to_exposure(sample(resized(ends.image, min(ends.size, 288)), resized(coarse, _FINE)))
    beard = _beard(exposure, sample(_skin(ends), coarse) * ramp(model.facing(coarse), 0, 0.3), model)
    amount = ramp(beard, 0.75, 1.25) * strength
    if amount.any():
        own = beard_of(source, model)
        amount = amount * ramp(beard.clamp_max(2) - own, 0.3, 0.9)  # one full beard goes with any other
    amount = glided(amount, targets, "beard")
    if not amount.any():
        return targets
    wanted, where = _bare_jaw(targets)
    where = resized(where * amount, targets.size)
    return replace(targets, image=torch.lerp(targets.image, resized(wanted, targets.size), where))


def beard_of(source: Appearance, model: FaceModel) -> Tensor:
    """(B, 1, 1, 1). Stubble scores about 1."""
    texture = source.seen_from(source.direction[:, 0], _FINE) + source.tone
    # Cheeks that are guessed behind glasses are smooth, and beside them a wrinkled chin would pass for a beard.
    guessed = texture.new_zeros(1, 1, _GRID, _GRID) if source.guessed is None else resized(source.guessed, _GRID)
    return _beard(texture, ramp(guessed, 0.3, 0), model)


def _skin(crops: Crops) -> Tensor:
    return ramp(crops.parts[:, Part.SKIN : Part.NOSE + 1].sum(1, keepdim=True), 0.6, 0.95)


def _beard(exposure: Tensor, skin: Tensor, model: FaceModel) -> Tensor:
    """(B, 1, 1, 1): how much rougher, darker and less red the chin is than the cheeks. Stubble scores about 1.

    Both maps are in the atlas, and `skin` is at 64 px.
    """
    bright, down = grey(exposure), pixel_grid(_GRID, exposure.device)[:, 1:]
    signs = resized(torch.cat([(bright - blur(bright, 0.01)).abs(), bright, exposure[:, :1] - bright], 1), _GRID)
    skin = skin * ramp(model.atlas.depth("face", _GRID), 0.02, 0.06)
    zones = skin * ramp(down, 0.74, 0.84), skin * ramp(down, 0.25, 0.1) * ramp(down, -0.2, -0.1)
    (rough, lit, red), (usual_rough, usual_lit, usual_red) = (average(signs, zone).split(1, 1) for zone in zones)
    rougher, paler = ((rough + 0.006) / (usual_rough + 0.006)).log(), (usual_red - red) / (usual_red.abs() + 0.1)
    seen = torch.minimum(*(zone.mean((2, 3), keepdim=True) for zone in zones))
    return (1.2 * rougher + 0.4 * (usual_lit - lit) + 2 * paler) * ramp(seen, 0.003, 0.012)


def _beyond_jaw(mesh: Tensor) -> Tensor:
    """(B, 1, 64, 64): how far each pixel lies outside the jaw line; negative inside."""
    jaw = mesh[:, list(JAW), :2]
    jaw = torch.cat([jaw, (jaw[:, 1:] + jaw[:, :-1]) / 2], 1)
    pixels = pixel_grid(_GRID, mesh.device).flatten(2).mT.expand(len(mesh), -1, -1)
    distance, which = torch.cdist(pixels, jaw).min(2)
    nearest = jaw.gather(1, which[..., None].expand(-1, -1, 2))
    outwards = ((pixels - nearest) * (nearest - jaw.mean(1, keepdim=True))).sum(2).sign()
    return blur((distance * outwards).view(-1, 1, _GRID, _GRID), 0.025)


def _bare_jaw(targets: Crops) -> tuple[Tensor, Tensor]:
    """The colour that the lower face and the top of the neck would have, and where to put it."""
    parts, grid = targets.parts, pixel_grid(_GRID, targets.mesh.device)
    exposure, beyond = to_exposure(resized(targets.image, _GRID)), _beyond_jaw(targets.mesh)
    down = grid[:, 1:] - targets.mesh[:, _NOSE_TIP, 1, None, None, None]
    bare = resized(_skin(targets), _GRID) * ramp(down, 0.1, 0) * ramp(down, -0.25, -0.15)
    cheeks = spread(exposure, bare, 0.2, average(exposure, bare), doubt=1e-4)
    # Skin falls into shade as it turns under the jaw, and comes out of it again on the neck.
    wanted = cheeks - 0.15 - 0.35 * ramp(beyond, -0.12, 0) - 0.6 * ramp(beyond, -0.03, 0.04) * ramp(beyond, 0.3, 0.05)

    face = parts[:, FACE].sum(1, keepdim=True)
    neck = ramp(beyond, 0.22, 0.08) * ramp(blur(grey(exposure - wanted), 0.02), 0.2, -0.2)  # if bright, it is bare
    low = ramp(down, -0.08, 0.15) * ramp(grid.abs().amax(1, keepdim=True), 1, 0.95)
    flesh = face - parts[:, Part.MOUTH : Part.LIPS + 1].sum(1, keepdim=True) + parts[:, Part.BODY, None]
    where = ramp(flesh, 0.4, 0.9) * resized(low, SIZE) * (face + (1 - face) * resized(neck, SIZE))
    return to_colour(wanted), 0.85 * where  # a little of the real picture gives it grain
