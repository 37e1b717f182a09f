"""The compact FaceSwapper: it knows the source only as one vector, and starts from the face model's render of it."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.generators.appearance import appearance_from_codes, unwrap
from swapcli.generators.base import Generator, Look, Patch
from swapcli.generators.describe import Describer
from swapcli.generators.mesh import Layers, MeshGenerator
from swapcli.generators.refine import corrected, view_of
from swapcli.networks.faceswapper import COMPACT_CODE, EMBEDDING, PRESETS, FaceSwapper
from swapcli.runtime import Engine
from swapcli.weights.store import Weights


class Coder:
    """From crops to identity codes, and from codes to the network's inputs."""

    def __init__(self, device: torch.device) -> None:
        self.mesh, self.describe = MeshGenerator(device), Describer(device)

    def encode(self, crops: Crops) -> Tensor:
        """(B, 403), each number of about unit variance."""
        model = self.mesh.model
        seen = unwrap(crops, model)
        shape, texture = model.shape.encode(crops.mesh)[0], model.texture.encode(seen.texture, seen.known)
        embedding = self.describe(crops.image, crops.mesh)[:, :EMBEDDING]
        return torch.cat([embedding, shape, texture, seen.tone.flatten(1)], 1)

    def plain_render(self, code: Tensor, targets: Crops, look: Look) -> Layers:
        _, shape, texture, tone = code.split(COMPACT_CODE, 1)
        return self.mesh.layers(
            appearance_from_codes(shape, texture, tone[..., None, None], self.mesh.model), targets, look
        )

    def inputs(self, code: Tensor, layers: Layers, consecutive: bool = False) -> tuple[Tensor, ...]:
        embedding, shape, *_ = code.split(COMPACT_CODE, 1)
        render, target, guide, steering = view_of(layers, embedding, shape, self.describe, consecutive)
        return code.expand(len(guide), -1), torch.cat([render, target], 1), guide[:, 3:4], guide, steering


class CompactFaceSwapper(Generator[Tensor]):
    def __init__(self, weights: Weights, device: torch.device) -> None:
        self.coder = Coder(device)
        self.engine = Engine(weights.sha256, lambda: weights.load_into(FaceSwapper(PRESETS["compact"])), device)

    def identify(self, photos: Sequence[Crops]) -> Tensor:
        return torch.cat([self.coder.encode(photo) for photo in photos]).mean(0, keepdim=True)

    def render(self, identity: Tensor, targets: Crops, look: Look) -> Patch:
        if look.strength < 1:  # progressive interpolation: z = (1 - t) z_target + t z_source
            identity = torch.lerp(self.coder.encode(targets), identity, look.strength)
        layers = self.coder.plain_render(identity, targets, replace(look, strength=1))
        (output,) = self.engine(*self.coder.inputs(identity, layers, targets.consecutive))
        # A code holds less than a photo, so the first steps let the target's own skin give way gradually.
        return corrected(layers, output, min(1, 2 * look.strength))[0]
