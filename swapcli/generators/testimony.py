"""What three recognisers say of a swap. Each has mistakes of its own, so what they agree on is real likeness."""

from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor, nn

from swapcli.faces.crops import Crops
from swapcli.faces.recognise import both_ways
from swapcli.generators.correction import SIZE
from swapcli.generators.describe import DESCRIPTION, Describer
from swapcli.generators.imaging import blur
from swapcli.generators.reframe import arcface_crops
from swapcli.networks.bystander import EMBEDDING, Bystander
from swapcli.networks.derivative import towards, with_backward, witness_with_backward
from swapcli.networks.traits import Traits
from swapcli.networks.witness import Witness
from swapcli.resample import resized
from swapcli.runtime import Engine
from swapcli.weights.store import Weights, shipped


class _OfWitness(nn.Module):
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


class _OfBystander(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.bystander = Bystander()
        weights.load_into(self.bystander)

    def forward(self, crops: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """The same for its embedding."""
        own, back = with_backward(self.bystander.blocks, crops)
        return own, back(towards(own, wanted))


def _levelled(gradient: Tensor) -> Tensor:
    """Without regard to its finest noise, which is not drawn."""
    return gradient / blur(gradient, 0.03).norm(2, dim=(1, 2, 3), keepdim=True).clamp_min(1e-12)


class Testimony:
    def __init__(self, sketch: Weights, describe: Describer, device: torch.device) -> None:
        witness, bystander = shipped("witness"), shipped("bystander")
        self.witness = Engine(f"{witness.sha256} {sketch.sha256}", lambda: _OfWitness(witness, sketch), device)
        self.bystander, self.describe = Engine(bystander.sha256, lambda: _OfBystander(bystander), device), describe
        self.parts = [len(sketch.tensor("share")), EMBEDDING, DESCRIPTION]

    def record(self, photos: Crops) -> Tensor:
        """(B, T + 512 + 640): the witness's traits, the bystander's embedding and the encoder's description."""

        def seen(crops: Tensor) -> list[Tensor]:
            nobody = crops.new_zeros(len(crops), sum(self.parts)).split(self.parts, 1)
            return [self.witness(crops, nobody[0])[0], self.bystander(crops, nobody[1])[0]]

        crops = arcface_crops(resized(photos.image, SIZE), photos.mesh) * 2 - 1
        return torch.cat([*both_ways(seen, crops), self.describe(photos.image, photos.mesh)], 1)

    def __call__(self, crops: Tensor, record: Tensor) -> tuple[Tensor, Tensor]:
        """The traits that ArcFace crops in [-1, 1] lack, and the change that would bring them closer to a record."""
        traits, embedding, description = record.expand(len(crops), -1).split(self.parts, 1)
        with ThreadPoolExecutor(1) as pool:  # the witness takes as long as the other two, and a core may be idle
            witnessed = pool.submit(self.witness, crops, traits)
            second, third = self.bystander(crops, embedding)[1], self.describe.gradient_in_crops(crops, description)
            own, first = witnessed.result()
        return traits - own, _levelled(first) + 1.2 * _levelled(second) + 0.7 * _levelled(third)


def description_in(record: Tensor) -> Tensor:
    return record[:, -DESCRIPTION:]
