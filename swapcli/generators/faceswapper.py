"""The compact FaceSwapper: it knows the source only as one vector, and starts from the face model's render of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.generators.appearance import Appearance, appearance_from_codes, seen_and_coded
from swapcli.generators.base import Look
from swapcli.generators.compact import CompactGenerator, Draft
from swapcli.generators.correction import correction_of
from swapcli.generators.describe import Describer
from swapcli.generators.elaborate import RESOLUTION, Elaborate
from swapcli.generators.iris import IRIS, iris_of
from swapcli.generators.mesh import Layers, MeshGenerator
from swapcli.generators.temper import plausible, tempered
from swapcli.generators.testimony import description_in
from swapcli.generators.view import shown, view_of
from swapcli.networks.faceswapper import COMPACT_CODE, EMBEDDING, PRESETS, FaceSwapper
from swapcli.runtime import Engine
from swapcli.weights.store import Weights


class Coder:
    """From crops to identity codes, and from codes to the network's inputs."""

    def __init__(self, device: torch.device) -> None:
        self.mesh, self.describe = MeshGenerator(device, shaded=True), Describer(device)

    def encode(self, crops: Crops, description: Tensor | None = None) -> Tensor:
        """(B, 403), each number of about unit variance. Pass the encoder's `description` if it is known."""
        model = self.mesh.model
        shape, (seen, texture) = model.shape.encode(crops.mesh)[0], seen_and_coded(crops, model)
        description = self.describe(crops.image, crops.mesh) if description is None else description
        return torch.cat([description[:, :EMBEDDING], shape, texture, seen.tone.flatten(1)], 1)

    def appearance(self, code: Tensor) -> Appearance:
        _, shape, texture, tone = code.split(COMPACT_CODE, 1)
        return appearance_from_codes(shape, texture, tone[..., None, None], self.mesh.model)

    def inputs(self, code: Tensor, layers: Layers) -> tuple[Tensor, ...]:
        embedding, shape, *_ = code.split(COMPACT_CODE, 1)
        render, target, guide, steering = view_of(layers, embedding, shape, self.describe)
        return code.expand(len(guide), -1), torch.cat([render, target], 1), guide[:, 3:4], guide, steering


def _split(identity: Tensor) -> tuple[Tensor, ...]:
    return identity.tensor_split([sum(COMPACT_CODE), sum(COMPACT_CODE) + IRIS], 1)


class CompactFaceSwapper(CompactGenerator[Tensor]):
    """Its identity is the code that the network reads, and after it the eye colour and the sketch's record."""

    even_strengths = (0, 0.44, 0.54, 0.615, 0.67, 0.73, 0.79, 1)

    def __init__(self, weights: Weights, device: torch.device) -> None:
        self.coder, self.elaborate = Coder(device), Elaborate(device)
        super().__init__(self.coder.mesh, self.coder.describe, device)
        self.engine = Engine(weights.sha256, lambda: weights.load_into(FaceSwapper(PRESETS["compact"])), device)
        self._own_codes: WeakKeyDictionary[Crops, Tensor] = WeakKeyDictionary()  # every step has the same target
        self._whole = lru_cache(8)(lambda identity: self._appearance(*_split(identity)[:2]))

    def identify(self, photos: Sequence[Crops]) -> Tensor:
        return torch.cat([self._vector(photo) for photo in photos]).mean(0, keepdim=True)

    def _vector(self, photo: Crops) -> Tensor:
        record = self.sketch.testimony.record(photo)
        embedding, shape, texture, tone = self.coder.encode(photo, description_in(record)).split(COMPACT_CODE, 1)
        shape, texture, _ = tempered(shape, texture)
        iris = iris_of(photo, tone[..., None, None])
        return torch.cat([embedding, shape, texture, tone, iris.flatten(1), record], 1)

    def _own_code(self, targets: Crops) -> Tensor:
        """Without a grimace, which the mesh keeps anyway and would get twice."""
        embedding, shape, *rest = self.coder.encode(targets).split(COMPACT_CODE, 1)
        return torch.cat([embedding, plausible(shape), *rest], 1)

    def _appearance(self, code: Tensor, iris: Tensor) -> Appearance:
        texture = self.elaborate(*code.split(COMPACT_CODE, 1)[1:3])[:, None]
        return replace(self.coder.appearance(code), texture=texture, resolution=RESOLUTION, iris=iris[..., None, None])

    def draft(self, identity: Tensor, targets: Crops, look: Look) -> Draft:
        code, iris, record = _split(identity)
        if look.strength < 1:  # progressive interpolation: z = (1 - t) z_target + t z_source
            if (own := self._own_codes.get(targets)) is None:
                own = self._own_codes[targets] = self._own_code(targets)
            code = torch.lerp(own.mean(0, keepdim=True) if targets.consecutive else own, code, look.strength)
        appearance = self._appearance(code, iris * look.strength**2) if look.strength < 1 else self._whole(identity)
        whole = replace(look, strength=1)
        targets = self.mesh.shaved(appearance, targets, look.strength)
        layers = self.mesh.layers(appearance, shown(targets), whole)
        output = self.retouch(layers, self.engine(*self.coder.inputs(code, layers))[0], code[:, :EMBEDDING])
        # A code holds less than a photo, so the first steps let the target's own skin give way gradually.
        correction = correction_of(output, layers.scene, min(1, 1.2 * look.strength))
        return Draft(appearance, targets, whole, layers, correction, record)
