"""The last look at a swap. Recognisers say what it lacks, and the sketch shades that in and moves the features.

The sketch has one picture for each trait: how real faces differ that have more of it. Only those and the face model's
components are drawn, so the recognisers cannot be pleased with patterns that no face has.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.faces import recognise
from swapcli.generators.correction import SIZE, Correction, below_brows
from swapcli.generators.describe import Describer
from swapcli.generators.face_model import face_model, unfold
from swapcli.generators.imaging import blur, centres, exposure_slope, grey, pixel_grid, ramp
from swapcli.generators.mesh import Layers
from swapcli.generators.moves import Moves, flow_in
from swapcli.generators.reframe import arcface_frames, reframe
from swapcli.generators.testimony import Testimony
from swapcli.networks.derivative import pulled_back
from swapcli.resample import resized, sample
from swapcli.weights.store import shipped

GRID = 64  # in the atlas
_STRIDES = (3.3, 2.8, 2.3, 2, 1.6, 1.3, 0.8)  # along the gradient: the length of each step's exposure map
_MOVED = 0.018  # the length of its moves, as a share of that
_MOMENTUM = 0.6
_ADDED = 0.15  # of what is lacking, at each step
_SURE = 160  # the traits beyond these are too noisy to add as they are
_MOST = 0.5  # in exposure. Where the light or the pose is far from the source's, more shows as a blotch


def _strokes(device: torch.device) -> Tensor:
    """(K, 3, 64, 32): the face model's components without the skin's tone, and with the slight ones strengthened."""
    model = face_model(device)
    free = model.atlas.skin(GRID) * ramp(model.atlas.depth("face", GRID), 0, 0.1)
    strokes = resized(unfold(model.texture.basis), GRID)
    strokes = torch.lerp(grey(strokes), strokes, 0.4)
    strokes = ((strokes - blur(strokes * free, 0.3)) * free)[..., : GRID // 2]
    return strokes * strokes.square().sum((1, 2, 3), keepdim=True) ** -0.2


def _limited(exposure: Tensor) -> Tensor:
    return (exposure / _MOST).tanh() * (_MOST * below_brows(pixel_grid(GRID, exposure.device)))


def sketched(layers: Layers, correction: Correction, drawn: Tensor) -> Correction:
    """The correction with what a `Sketch` has drawn."""
    exposure, moves = drawn.split(3, 1)
    correction = correction.brightened(sample(exposure, layers.uv))
    return replace(correction, flow=correction.flow + flow_in(layers.scene)(moves))


class Sketch:
    def __init__(self, describe: Describer, device: torch.device) -> None:
        sketch = shipped("sketch")
        self.testimony, self.moves = Testimony(sketch, describe, device), Moves(face_model(device), GRID)
        self.pictures = sketch.tensor("pictures").to(device)  # (T, 3, 64, 32): exposure over the atlas's left half
        self.strokes, right = _strokes(device), ramp(centres(GRID, device), -0.15, 0.15)
        self.sides = torch.stack([1 - right, right])[:, None, None, None]

    def _in_strokes(self, gradient: Tensor) -> Tensor:
        """A unit step for each face. Its two sides are drawn apart, since they are turned and lit differently."""
        sided = (gradient * self.sides).flatten(0, 1)
        amounts = (sided + sided.flip(3))[..., : GRID // 2].flatten(1) @ self.strokes.flatten(1).T
        step = (unfold(torch.tensordot(amounts, self.strokes, 1)).unflatten(0, (2, -1)) * self.sides).sum(0)
        return F.normalize(step.flatten(1)).view_as(step)

    @torch.inference_mode(False)  # which turns gradients on, whatever the caller has set
    def __call__(self, layers: Layers, correction: Correction, record: Tensor) -> Tensor:
        """(B, 3 + 1, 64, 64): exposure and moves in the atlas that bring the corrected swap towards a record."""
        scene, origins, flow_of = layers.scene, correction.origins(), flow_in(layers.scene)
        swap, frames = layers.corrected(correction), arcface_frames(scene.mesh + correction.nudges(scene.mesh))
        uv, slope = sample(layers.uv, origins), sample(layers.opacity, origins) * exposure_slope(swap)
        drawn = heading = swap.new_zeros(len(swap), 4, GRID, GRID)
        for step, stride in enumerate(_STRIDES):
            drawn = drawn.clone().requires_grad_()
            where = pixel_grid(SIZE, swap.device) + resized(flow_of(drawn[:, 3:]), SIZE)
            crops = sample(swap + slope * sample(_limited(drawn[:, :3]), uv), reframe(where, frames, recognise.SIZE))
            crops = (crops.flip(3) if step % 2 else crops) * 2 - 1
            lacking, gradient = self.testimony(crops.detach(), record)
            shading, moving = pulled_back(gradient, crops, drawn).split(3, 1)
            heading = _MOMENTUM * heading + torch.cat([self._in_strokes(shading), _MOVED * self.moves.along(moving)], 1)
            drawn = drawn.detach() + stride * heading
            drawn[:, 3:] = self.moves.limited(drawn[:, 3:])
            drawn[:, :3] += _ADDED * unfold(torch.tensordot(lacking[:, :_SURE], self.pictures[:_SURE], 1))
        return torch.cat([_limited(drawn[:, :3]), drawn[:, 3:]], 1)
