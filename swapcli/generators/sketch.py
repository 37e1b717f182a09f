"""The last look at a swap. The witness says which traits it lacks, and the sketch shades them in.

The sketch has one picture for each trait: how real faces differ that have more of it. Only those and the face model's
components are drawn, so the witness cannot be pleased with patterns that no face has.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.faces.crops import Crops
from swapcli.faces.recognise import both_ways
from swapcli.generators.correction import SIZE, Correction
from swapcli.generators.face_model import face_model, unfold
from swapcli.generators.imaging import blur, centres, exposure_slope, grey, ramp
from swapcli.generators.mesh import Layers
from swapcli.generators.reframe import arcface_crops
from swapcli.networks.derivative import towards, witness_with_backward
from swapcli.networks.traits import Traits
from swapcli.networks.witness import Witness
from swapcli.resample import resized, sample
from swapcli.runtime import Engine
from swapcli.weights.store import Weights, shipped

GRID = 64  # in the atlas
_STRIDES = (2.1, 1.7, 1.0)  # along the gradient: the length of each step's exposure map
_MOMENTUM = 0.6
_ADDED = 0.38  # of what is lacking, at each step
_SURE = 160  # the traits beyond these are too noisy to add as they are
_MOST = 0.25  # in exposure. Where the light or the pose is far from the source's, more shows as a blotch


class _Testimony(nn.Module):
    def __init__(self, witness: Weights, sketch: Weights) -> None:
        super().__init__()
        self.witness, tensors = Witness(), sketch.tensors()
        witness.load_into(self.witness)
        self.traits = Traits(tensors["mean"], tensors["axes"], tensors["share"])

    def forward(self, crops: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """The crops' traits, and which way their likeness to the `wanted` ones rises."""
        features, back = witness_with_backward(self.witness, crops)
        own, weight = self.traits(features), self.traits.share.sqrt()
        return own, back(towards(own * weight, wanted * weight) * weight @ self.traits.axes.T)


def _strokes(device: torch.device) -> Tensor:
    """(K, 3, 64, 32): the face model's components without the skin's tone, and with the slight ones strengthened."""
    model = face_model(device)
    free = model.atlas.skin(GRID) * ramp(model.atlas.depth("face", GRID), 0, 0.1)
    strokes = resized(unfold(model.texture.basis), GRID)
    strokes = torch.lerp(grey(strokes), strokes, 0.4)
    strokes = ((strokes - blur(strokes * free, 0.3)) * free)[..., : GRID // 2]
    return strokes * strokes.square().sum((1, 2, 3), keepdim=True) ** -0.2


def _limited(exposure: Tensor) -> Tensor:
    return (exposure / _MOST).tanh() * _MOST


class Sketch:
    def __init__(self, device: torch.device) -> None:
        witness, sketch = shipped("witness"), shipped("sketch")
        self.engine = Engine(f"{witness.sha256} {sketch.sha256}", lambda: _Testimony(witness, sketch), device)
        self.pictures = sketch.tensor("pictures").to(device)  # (T, 3, 64, 32): exposure over the atlas's left half
        self.strokes, right = _strokes(device), ramp(centres(GRID, device), -0.15, 0.15)
        self.sides = torch.stack([1 - right, right])[:, None, None, None]

    def traits(self, photos: Crops) -> Tensor:
        """(B, T)."""
        crops = arcface_crops(resized(photos.image, SIZE), photos.mesh) * 2 - 1
        nobody = crops.new_zeros(2 * len(crops), len(self.pictures))
        return both_ways(lambda both: self.engine(both, nobody)[:1], crops)[0]

    def _in_strokes(self, gradient: Tensor) -> Tensor:
        """A unit step for each face. Its two sides are drawn apart, since they are turned and lit differently."""
        sided = (gradient * self.sides).flatten(0, 1)
        amounts = (sided + sided.flip(3))[..., : GRID // 2].flatten(1) @ self.strokes.flatten(1).T
        step = (unfold(torch.tensordot(amounts, self.strokes, 1)).unflatten(0, (2, -1)) * self.sides).sum(0)
        return F.normalize(step.flatten(1)).view_as(step)

    @torch.inference_mode(False)  # which turns gradients on, whatever the caller has set
    def __call__(self, layers: Layers, correction: Correction, traits: Tensor) -> Tensor:
        """(B, 3, 64, 64): exposure in the atlas that brings the corrected swap towards the traits (1, T)."""
        scene, origins = layers.scene, correction.origins()
        swap, mesh = layers.corrected(correction), scene.mesh + correction.nudges(scene.mesh)
        uv, slope = sample(layers.uv, origins), sample(layers.opacity, origins) * exposure_slope(swap)
        drawn = heading = swap.new_zeros(len(swap), 3, GRID, GRID)
        wanted = traits.expand(len(swap), -1)
        for step, stride in enumerate(_STRIDES):
            drawn = drawn.clone().requires_grad_()
            crops = arcface_crops(swap + slope * sample(_limited(drawn), uv), mesh) * 2 - 1
            crops = crops.flip(3) if step % 2 else crops
            own, gradient = self.engine(crops.detach(), wanted)
            heading = _MOMENTUM * heading + self._in_strokes(torch.autograd.grad(crops, drawn, gradient)[0])
            lacking = unfold(torch.tensordot((wanted - own)[:, :_SURE], self.pictures[:_SURE], 1))
            drawn = drawn.detach() + stride * heading + _ADDED * lacking
        return _limited(drawn)
