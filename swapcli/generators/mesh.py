"""The mesh generator: the source's texture and face shape, on the target's pose, expression and light."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.topology import VERTICES
from swapcli.generators.appearance import Appearance, appearance_of, one_person
from swapcli.generators.base import Generator, Look, Patch
from swapcli.generators.borrow import borrow_from
from swapcli.generators.colour import lighten_only_skin, recolour
from swapcli.generators.correction import Correction
from swapcli.generators.detail import fine_lines, softened, unmarked_grain
from swapcli.generators.eyes import EYE_BAND, draw_eyes
from swapcli.generators.face_model import FaceModel, face_model
from swapcli.generators.glasses import put_behind_glasses
from swapcli.generators.hidden import unmarked
from swapcli.generators.imaging import blur, pixel_grid, ramp, to_colour, to_exposure
from swapcli.generators.iris import recolour_irises
from swapcli.generators.lighting import LIGHT_SIZE, Light, relight
from swapcli.generators.reshape import Reshaper
from swapcli.generators.rim import darken_rim
from swapcli.generators.roughen import roughen
from swapcli.generators.scene import Scene, stage
from swapcli.generators.shave import shaved_like
from swapcli.generators.window import Window
from swapcli.networks.parser import FACE, SIZE, Part
from swapcli.resample import resized, sample
from swapcli.runtime import batch_size


@dataclass(frozen=True)
class Layers:
    """A swap before it is flattened. Pictures are at the crop's resolution."""

    source: Appearance
    scene: Scene
    direction: Tensor  # (B, 3): where the head points
    target: Tensor  # in the new face shape
    window: Window  # all that the next three hold
    uv: Tensor  # each pixel's place in the atlas
    face: Tensor  # the source's, relit
    opacity: Tensor  # of `face` over `target`
    alpha: Tensor  # of the two together over the untouched picture
    moving: bool

    def flattened(self, face: Tensor, strength: float) -> Tensor:
        """`face` over the target's window. In video it is softened only now, or a network would sharpen it again."""
        face = softened(face, self.target, self.opacity, self.window, moving=True) if self.moving else face
        return torch.lerp(self.window.of(self.target), face, self.opacity * strength)

    def corrected(self, correction: Correction) -> Tensor:
        """A stand-in for the final render at 128 px, with gradients: the flow moves the picture, not the mesh."""
        flat = self.flattened(correction.shaded(self.face, self.window), 1)
        return sample(flat, correction.origins(), "bicubic").clamp(0, 1)


class MeshGenerator(Generator[Appearance]):
    def __init__(self, device: torch.device, model: FaceModel | None = None, shaded: bool = False) -> None:
        """`shaded` says that its renders are for a network and the sketch to finish."""
        self.model = model or face_model(device)
        self.reshape = Reshaper(self.model.shape, shaded)

    def identify(self, photos: Sequence[Crops]) -> Appearance:
        return one_person([appearance_of(photo, self.model) for photo in photos])

    def render(self, identity: Appearance, targets: Crops, look: Look) -> Patch:
        return self.draw(identity, self.shaved(identity, targets, look.strength), look)

    def shaved(self, source: Appearance, targets: Crops, strength: float = 1) -> Crops:
        """And without the marks of a face that is to be hidden. A beard is found by its whiskers, so it goes first."""
        targets = shaved_like(source, targets, self.model, strength)
        return unmarked(targets, strength) if targets.anonymous else targets

    def draw(self, identity: Appearance, targets: Crops, look: Look, correction: Correction | None = None) -> Patch:
        """Onto targets that are `shaved`. `correction` is a network's, for them or for their key frames."""
        correction = correction and correction.for_nudged(targets)
        scene, direction, light = self._set(identity, targets, look, correction)
        patch = Patch(torch.empty_like(targets.image), torch.empty_like(targets.image[:, :1]))
        step = batch_size(targets.image.device, targets.size)
        for rows in (slice(start, start + step) for start in range(0, len(targets), step)):
            window = Window.around(scene.mesh[rows], targets.size)
            layers = self._paint(identity[rows], targets[rows], look, window, scene[rows], direction[rows], light[rows])
            face = correction[rows].shaded(layers.face, window) if correction else layers.face
            swap = layers.flattened(face, (correction or look).strength)
            darken_rim(swap, layers.target, layers.scene, window)
            if correction and not targets.consecutive:  # in video, grain would shimmer
                atlas, strength = self.model.atlas, correction.strength
                roughen(swap, layers.target, layers.scene, atlas, window, strength, targets.anonymous)
            window.of(layers.target).copy_(swap)
            torch.clamp(layers.target, 0, 1, out=patch.colour[rows])
            patch.alpha[rows] = layers.alpha
            del layers, face, swap  # before the next are made
        return patch

    def layers(self, source: Appearance, targets: Crops, look: Look) -> Layers:
        return self._paint(source, targets, look, Window(targets.size), *self._set(source, targets, look))

    def _set(
        self, source: Appearance, targets: Crops, look: Look, correction: Correction | None = None
    ) -> tuple[Scene, Tensor, Light]:
        """All that is worked out at a low resolution. The tensor is where each head points."""
        offsets, direction = self.reshape(source, targets)
        offsets = offsets * look.strength
        if correction:
            offsets += correction.nudges(targets.mesh[:, :VERTICES] + offsets)
        light = relight(source.seen_from(direction, LIGHT_SIZE), targets, self.model)
        return stage(targets, offsets, self.model.atlas), direction, light

    def _paint(
        self,
        source: Appearance,
        targets: Crops,
        look: Look,
        window: Window,
        scene: Scene,
        direction: Tensor,
        light: Light,
    ) -> Layers:
        size, atlas = targets.size, self.model.atlas
        image, alpha, shift = targets.image, scene.moved, torch.zeros_like(light.tone)
        if look.skin == "source":
            skin, shift = _all_skin(targets.parts), (source.tone - light.tone) * look.strength
            image = to_colour(to_exposure(image) + resized(skin * shift, size))
            alpha = alpha.maximum(resized(ramp(skin, 0, 0.02), alpha.shape[-1]))
        where = scene.origins(size)
        target = sample(image, where, "bicubic")
        where, under = window.of(where), window.of(target)

        uv, on_mesh = scene.atlas_in(window)
        texture = source.seen_from(direction, min(size, source.texture.shape[-1]))
        gain = window.fine(sample(light.gain + shift, scene.atlas_in(Window(SIZE))[0]))
        exposure, opacity = recolour(sample(texture, uv), light.grade).add_(gain), sample(atlas.opacity(256), uv)

        # Blurred eyes look dead, so a source that is much smaller than the target lends none. Nor does a made-up one.
        sharp = float(ramp(torch.tensor(source.resolution / max(size, 192)), 0.5, 0.8)) * (not targets.anonymous)
        rows, visible = window.band(*EYE_BAND), window.fine(scene.visible)
        eyeball = ramp(sample(atlas.depth("eyes", 256), uv[rows]), 0, 0.025)
        if source.iris is not None and sharp * source.eyes[:, 3].amax((1, 2)).min() < 0.99:
            share = eyeball * visible[rows] * look.strength
            recolour_irises(under[rows], where[rows], share, source.iris, targets, light.tone + shift)
        if sharp:
            eyes, trust = draw_eyes(source.eyes, targets.mesh, where[rows], gain[rows], light.tone)
            eyeball = eyeball * trust * sharp
            exposure[rows] = torch.lerp(exposure[rows], eyes, eyeball)
            opacity[rows] = (opacity[rows] + eyeball).clamp_max(1)

        lighten_only_skin(exposure, opacity * on_mesh, source.tone, light.tone + shift, window)
        source_mesh, raised = self.model.shape.decode(source.shape), (direction - source.shot_from(direction))[:, 1]
        borrow_from(under, targets.mesh, source_mesh, raised, scene, exposure, opacity, uv, atlas, window)
        visible = put_behind_glasses(under, targets.parts, exposure, visible, window)
        opacity = opacity * ramp(on_mesh, 0.5, 1) * visible
        face = to_colour(exposure)
        if not targets.consecutive:
            face = softened(face, target, opacity, window, moving=False)
        guessed: Tensor | float = 0
        if source.guessed is not None:
            guessed = sample(source.guessed, uv)
            face = face + fine_lines(under, window) * guessed
        if source.resolution < 0.8 * size:
            bare = ramp(blur(targets.parts[:, Part.SKIN : Part.NOSE + 1].sum(1, keepdim=True), 0.02), 0.8, 0.98)
            face = face + unmarked_grain(under, source.resolution / size) * sample(bare, where) * (1 - guessed)
        alpha = resized(alpha, size).clone()
        window.of(alpha).clamp_min_(ramp(opacity, 0, 0.05))
        return Layers(source, scene, direction, target, window, uv, face, opacity, alpha, targets.consecutive)


def _all_skin(parts: Tensor) -> Tensor:
    """The face, ears and neck, fading towards the crop's border."""
    skin = (
        parts[:, FACE].sum(1, keepdim=True) + (parts[:, Part.BODY] - parts[:, Part.EYE] - parts[:, Part.MOUTH])[:, None]
    )
    return ramp(blur(skin, 0.01), 0.1, 0.9) * ramp(
        pixel_grid(SIZE, parts.device).abs().amax(1, keepdim=True), 0.99, 0.85
    )
