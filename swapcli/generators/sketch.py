"""The last look at a swap. The witness says which traits a swap lacks, and the sketch shades them in.

The sketch has one picture for each trait: how real faces differ that have more of it. Only sums of those are drawn,
so the witness cannot be pleased with patterns that no face has.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.faces.crops import Crops
from swapcli.faces.recognise import both_ways
from swapcli.generators.correction import SIZE, Correction
from swapcli.generators.face_model import unfold
from swapcli.generators.imaging import exposure_slope
from swapcli.generators.mesh import Layers
from swapcli.generators.reframe import arcface_crops
from swapcli.networks.derivative import towards, witness_with_backward
from swapcli.networks.traits import Traits
from swapcli.networks.witness import Witness
from swapcli.resample import resized, sample
from swapcli.runtime import Engine
from swapcli.weights.store import Weights, shipped

_STRIDES = (1.2, 1.0, 0.7, 0.4)  # along the gradient, in standard deviations
_MOMENTUM = 0.6
_ADDED = 0.3  # of what is lacking, at each step
_SURE = 160  # the traits beyond these are too noisy to add as they are
_MOST = 0.3  # in exposure. Where the light or the pose is far from the source's, more shows as a blotch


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


class Sketch:
    def __init__(self, device: torch.device) -> None:
        witness, sketch = shipped("witness"), shipped("sketch")
        self.engine = Engine(f"{witness.sha256} {sketch.sha256}", lambda: _Testimony(witness, sketch), device)
        self.pictures = sketch.tensor("pictures").to(device)  # (T, 3, 64, 32): exposure over the atlas's left half

    def traits(self, photos: Crops) -> Tensor:
        """(B, T)."""
        crops = arcface_crops(resized(photos.image, SIZE), photos.mesh) * 2 - 1
        nobody = crops.new_zeros(2 * len(crops), len(self.pictures))
        return both_ways(lambda both: self.engine(both, nobody)[:1], crops)[0]

    def drawn(self, amounts: Tensor, uv: Tensor) -> Tensor:
        """Exposure at some places in the atlas."""
        left = (torch.tensordot(amounts, self.pictures, 1) / _MOST).tanh() * _MOST
        return sample(unfold(left), uv)

    @torch.inference_mode(False)  # which turns gradients on, whatever the caller has set
    def amounts(self, layers: Layers, correction: Correction, traits: Tensor) -> Tensor:
        """(B, T): how much of each picture brings the corrected swap towards the traits (1, T)."""
        scene, origins = layers.scene, correction.origins()
        swap, mesh = layers.corrected(correction), scene.mesh + correction.nudges(scene.mesh)
        uv, slope = sample(layers.uv, origins), sample(layers.opacity, origins) * exposure_slope(swap)
        amounts = heading = swap.new_zeros(len(swap), len(self.pictures))
        wanted = traits.expand_as(amounts)
        for step, stride in enumerate(_STRIDES):
            amounts = amounts.clone().requires_grad_()
            crops = arcface_crops(swap + slope * self.drawn(amounts, uv), mesh) * 2 - 1
            crops = crops.flip(3) if step % 2 else crops
            own, gradient = self.engine(crops.detach(), wanted)
            heading = _MOMENTUM * heading + F.normalize(torch.autograd.grad(crops, amounts, gradient)[0])
            amounts = amounts.detach() + stride * heading
            amounts[:, :_SURE] += _ADDED * (wanted - own)[:, :_SURE]
        return amounts
