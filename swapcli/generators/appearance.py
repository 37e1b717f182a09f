"""A person's face in the atlas, with its lighting evened out and whatever the photo hides filled in."""

from dataclasses import dataclass, field, replace
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.pose import gaps
from swapcli.generators.colour import neutralising, recolour, saturation
from swapcli.generators.cover import wears_glasses
from swapcli.generators.eyes import cut_eyes
from swapcli.generators.face_model import MODEL_RESOLUTION, TEXTURE_SIZE, FaceModel
from swapcli.generators.imaging import average, blur, grey, pixel_grid, ramp, spread, to_exposure
from swapcli.generators.iris import iris_of
from swapcli.generators.temper import tempered
from swapcli.networks.parser import FACE, Part
from swapcli.resample import resized, sample


@dataclass(frozen=True)
class Appearance:
    """B people, each in V views. One person serves a whole batch of targets."""

    shape: Tensor  # (B, K) code
    texture: Tensor  # (B, V, 3, A, A), exposure less the skin's
    direction: Tensor  # (B, V, 3): where the head points in each view
    tone: Tensor  # (B, 3, 1, 1): the skin's exposure
    eyes: Tensor  # (B, 4, E, 2E), from `cut_eyes`
    resolution: float  # the crop size up to which the texture has detail
    guessed: Tensor | None = None  # (B, 1, 96, 96): where the photo showed nothing, so that the texture is soft
    iris: Tensor | None = None  # (B, 3, 1, 1), from `iris_of`
    _sizes: dict[int, Tensor] = field(default_factory=dict, init=False, repr=False)

    def __getitem__(self, rows: slice) -> Self:
        """Those who serve these rows of the targets."""
        if len(self.shape) == 1:
            return self
        tensors = (self.shape, self.texture, self.direction, self.tone, self.eyes)
        shape, texture, direction, tone, eyes = (each[rows] for each in tensors)
        guessed, iris = (None if each is None else each[rows] for each in (self.guessed, self.iris))
        return type(self)(shape, texture, direction, tone, eyes, self.resolution, guessed, iris)

    def seen_from(self, direction: Tensor, size: int) -> Tensor:
        """(B or 1, 3, size, size): the views nearest to the head directions (B, 3)."""
        if size not in self._sizes:
            self._sizes[size] = resized(self.texture.flatten(0, 1), size).unflatten(0, self.texture.shape[:2])
        views = self._sizes[size]
        if views.shape[1] == 1:
            return views[:, 0]
        return (self.nearness(direction) @ views.flatten(2)).view(-1, *views.shape[2:])

    def shot_from(self, direction: Tensor) -> Tensor:
        """(B, 3): where the head points in those views."""
        return (self.nearness(direction) @ self.direction)[:, 0]

    def nearness(self, direction: Tensor) -> Tensor:
        """(B, 1, V): each view's share in a face that points in the directions (B, 3)."""
        return (-(self.direction - direction[:, None]).square().sum(2) / 0.02).softmax(1)[:, None]


@dataclass(frozen=True)
class Unwrapped:
    """A photo in the atlas, at the face model's resolution."""

    texture: Tensor  # (B, 3, 96, 96) exposure, less `light` and through `grade`
    light: Tensor  # the skin's mean colour, and whatever differs broadly between left and right
    grade: Tensor  # (B, 3, 3): takes out the photo's own contrast and colour cast
    known: Tensor  # (B, 1, 96, 96) in [0, 1]
    tone: Tensor  # (B, 3, 1, 1): the skin's mean exposure
    near_hair: Tensor  # (B, 1, 96, 96): bare skin on which a dark line is likely a loose hair
    own_colour: Tensor  # (B, 1, 1, 1): low in black and white, and under lamps of several colours


def unwrap(crops: Crops, model: FaceModel) -> Unwrapped:
    atlas = model.atlas
    positions = atlas.positions(crops.mesh, TEXTURE_SIZE)
    texture = to_exposure(
        resized(sample(resized(crops.image, 256), resized(positions, 2 * TEXTURE_SIZE)), TEXTURE_SIZE)
    )
    # Hair and frames shade and colour the skin beside them, so a margin around them is not trusted.
    visible = crops.parts[:, FACE].sum(1, keepdim=True) * crops.inside
    clear = ramp(blur(visible, 0.018), 0.72, 0.95) * ramp(visible, 0.5, 0.9)
    clear = (
        clear * (1 - crops.parts[:, Part.MOUTH, None]) * ramp(blur(crops.parts[:, Part.COVER, None], 0.025), 0.2, 0.05)
    )
    skin = crops.parts[:, Part.SKIN : Part.NOSE + 1].sum(1, keepdim=True)
    # On the forehead, a hat's shadow reaches much further, and so do the loose hairs of a fringe.
    hat, hair = (blur(crops.parts[:, part, None], 0.09) for part in (Part.COVER, Part.HAIR))
    fringe = ramp(hair, 0.06, 0.16) * ramp(blur(crops.parts[:, Part.BROW, None], 0.015), 0.3, 0.05)
    overhang = ramp(hat, 0.01, 0.05).maximum(fringe)
    features = blur(crops.parts[:, [Part.NOSE, Part.BROW, Part.LIPS]].sum(1, keepdim=True), 0.025)
    features = features + 6 * blur(crops.parts[:, Part.EYE, None], 0.06)  # lashes and make-up reach far
    near_hair = ramp(hair, 0.005, 0.04) * ramp(features, 0.2, 0.03)
    clear, skin, overhang, near_hair = sample(torch.cat([clear, skin, overhang, near_hair], 1), positions).split(1, 1)
    forehead = ramp(pixel_grid(TEXTURE_SIZE, positions.device)[:, 1:], -0.55, -0.68)
    clear = clear * (1 - forehead * overhang)

    facing = model.facing(positions)
    known = clear * ramp(facing, 0.15, 0.45) * ramp(atlas.depth("face", TEXTURE_SIZE), 0, 0.04)
    shut = ramp(gaps(crops.mesh)[:, 1:3].mean(1), 0.06, 0.035)[:, None, None, None]
    known = known * (1 - shut * ramp(atlas.depth("eyes", TEXTURE_SIZE), -0.13, -0.07))

    tone = average(texture, known * skin)
    both = known * known.flip(3) * (skin * skin.flip(3) + 0.2)
    sided = (texture - texture.flip(3)) / 2
    light = tone + spread(sided, both, 0.12, spread(sided, both, 0.4))
    # Of a turned head, the far side is seen so much worse that the near side's mirror image is better.
    worse = ramp(blur(facing.clamp_min(0), 0.15) / blur(facing.clamp_min(0), 0.15).flip(3).clamp_min(0.05), 0.65, 0.4)
    known = known * (1 - worse * known.flip(3))
    grade, own_colour = neutralising(texture - light, known * skin)
    return Unwrapped(
        recolour(texture - light, grade), light, grade, known, tone, near_hair, own_colour * saturation(tone)
    )


def seen_and_coded(crops: Crops, model: FaceModel) -> tuple[Unwrapped, Tensor]:
    """The photo in the atlas, less what lies behind lenses, and a texture code for the whole face.

    Lenses tint, glint and cast lines on the skin. What shows through them is only evidence for the model's guess.
    """
    seen = unwrap(crops, model)
    texture, known = seen.texture, seen.known
    if (worn := wears_glasses(crops.parts)).any():
        lens = ramp(blur(ramp(crops.parts[:, Part.LENS, None], 0.15, 0.5), 0.06), 0.04, 0.22) * worn
        lens = lens * ramp(blur(crops.parts[:, Part.BROW, None], 0.015), 0.5, 0.1)
        lens = sample(lens, model.atlas.positions(crops.mesh, TEXTURE_SIZE))
        seen, behind = replace(seen, known=known * (1 - lens)), known * lens
        excess = texture - model.texture.decode(model.texture.encode(texture, seen.known))
        glare = average(grey(excess.square()), behind).sqrt()
        texture, known = texture - spread(excess, behind, 0.07) * lens, known - behind * ramp(glare, 0.35, 0.55)
    return seen, model.texture.encode(texture, known)


def _without_loose_hairs(texture: Tensor, seen: Unwrapped) -> Tensor:
    """They are too thin for the parser. Near hair, whatever is much darker than the skin around it is taken for one."""
    skin = seen.texture
    for _ in range(2):  # so that the hairs do not darken the skin they are compared with
        bare = (seen.known + 0.05) * ramp(grey(seen.texture - skin), -0.3, -0.05)
        skin = spread(seen.texture, bare, 0.05, skin, doubt=1e-3)
    darker = texture - resized(skin, texture.shape[-1])
    hairs = ramp(grey(darker), -0.06, -0.22) * resized(seen.near_hair, texture.shape[-1])
    return texture.addcmul(darker, hairs, value=-1)


def _without_turned_nose(seen: Unwrapped, direction: Tensor) -> Unwrapped:
    """A nose seen from one side makes a ridge and a pinched tip when mirrored, so the face model's stands in."""
    across, down = pixel_grid(TEXTURE_SIZE, direction.device).split(1, 1)
    nose = ramp(across.abs() - 0.25 * down, 0.3, 0.2) * ramp(down, -0.6, -0.45) * ramp(down, 0.3, 0.22)
    return replace(seen, known=seen.known * (1 - nose * ramp(direction[:, :1, None, None].abs(), 0.27, 0.45)))


def appearance_of(crops: Crops, model: FaceModel) -> Appearance:
    """One person for each crop."""
    shape, rotation, _ = model.shape.encode(crops.mesh)
    seen, code = seen_and_coded(crops, model)
    shape, code, trust = tempered(shape, code)
    seen = _without_turned_nose(replace(seen, known=seen.known * trust), rotation[:, 2])
    guess = model.texture.decode(code)
    # The fill takes on the colour of what borders it, first from the other side of the face, then from the model.
    mirrored = (1 - seen.known) * seen.known.flip(3)
    guessed = 1 - seen.known - mirrored
    step = spread(seen.texture - seen.texture.flip(3), seen.known * seen.known.flip(3), 0.06)
    rest = seen.known * seen.texture + mirrored * (seen.texture.flip(3) + step)
    guess = guess + spread(rest / (1 - guessed + 1e-4) - guess, 1 - guessed, 0.06)

    size = min(crops.size * 2, 1536)  # finer than the photo, so that resampling it again costs little
    sharp = to_exposure(sample(crops.image, model.atlas.positions(crops.mesh, size), "bicubic").clamp(0, 1))
    sharp = _without_loose_hairs(recolour(sharp - resized(seen.light, size), seen.grade), seen)
    filled = resized(seen.known, size) * sharp + resized(mirrored, size) * sharp.flip(3)
    filled = filled + resized(mirrored * step + guessed * guess, size)
    usual = model.texture.decode(torch.zeros_like(code))
    filled = torch.lerp(grey(filled) + resized(usual - grey(usual), size), filled, seen.own_colour)
    # Towards the outline, colour is mostly rim light from the source's room.
    filled = torch.lerp(grey(filled), filled, ramp(model.atlas.depth("face", size), 0.03, 0.25))
    eyes, iris = cut_eyes(crops, seen.tone, rotation[:, 2]), iris_of(crops, seen.tone)
    soft = guessed * ramp(model.atlas.depth("face", TEXTURE_SIZE), 0.02, 0.1)
    return Appearance(shape, filled[:, None], rotation[:, None, 2], seen.tone, eyes, crops.size, soft, iris)


def appearance_from_codes(shape: Tensor, texture: Tensor, tone: Tensor, model: FaceModel) -> Appearance:
    """What the face model alone makes of a person. It has no eyeballs, so the target's stay."""
    nothing = shape.new_zeros(len(shape), 4, 1, 2)
    decoded = F.interpolate(model.texture.decode(texture), scale_factor=2, mode="bicubic")
    return Appearance(shape, decoded[:, None], nothing[:, None, :3, 0, 0], tone, nothing, MODEL_RESOLUTION)


def _mean(maps: list[Tensor | None]) -> Tensor | None:
    known = [each for each in maps if each is not None]
    return torch.cat(known).mean(0, keepdim=True) if known else None


def one_person(photos: list[Appearance]) -> Appearance:
    """Several photos as the views of one person, all in the same light."""
    size = max(photo.texture.shape[-1] for photo in photos)
    views = torch.cat([resized(photo.texture[:, 0], size) for photo in photos])
    broad = blur(resized(views, 32), 0.3)
    views = views + resized(broad.mean(0) - broad, size)
    return Appearance(
        torch.cat([photo.shape for photo in photos]).mean(0, keepdim=True),
        views[None],
        torch.cat([photo.direction for photo in photos], 1),
        torch.cat([photo.tone for photo in photos]).mean(0, keepdim=True),
        max((photo.eyes for photo in photos), key=lambda eyes: float(eyes[:, 3].mean())),
        max(photo.resolution for photo in photos),
        _mean([photo.guessed for photo in photos]),
        _mean([photo.iris for photo in photos]),
    )
