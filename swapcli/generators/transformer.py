"""The compact Face Transformer: it matches the mesh render to the target, and corrects it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.generators.appearance import Appearance, appearance_of, one_person
from swapcli.generators.base import Generator, Look, Patch
from swapcli.generators.correction import correction_of
from swapcli.generators.correspondence import picture_of_matches
from swapcli.generators.describe import Describer
from swapcli.generators.mesh import Layers, MeshGenerator
from swapcli.generators.restore import Restore
from swapcli.generators.retouch import Retouch
from swapcli.generators.sketch import Person, Sketch
from swapcli.generators.view import View, shown, view_of
from swapcli.networks.transformer import PRESETS, FaceTransformer
from swapcli.runtime import Engine
from swapcli.weights.store import Weights


class Identity(NamedTuple):
    appearance: Appearance
    description: Tensor  # by the encoder
    traits: Person  # by the witness


def transformer_inputs(view: View) -> tuple[Tensor, ...]:
    return view.render, view.target, view.target, view.guide, view.steering


class CompactTransformer(Generator[Identity]):
    def __init__(self, weights: Weights, device: torch.device) -> None:
        self.mesh, self.describe = MeshGenerator(device), Describer(device)
        self.restore, self.retouch, self.sketch = Restore(device), Retouch(self.describe, device), Sketch(device)
        self.engine = Engine(weights.sha256, lambda: weights.load_into(FaceTransformer(PRESETS["compact"])), device)

    def identify(self, photos: Sequence[Crops]) -> Identity:
        descriptions = torch.cat([self.describe(photo.image, photo.mesh) for photo in photos])
        views = [self.restore(appearance_of(photo, self.mesh.model)) for photo in photos]
        return Identity(one_person(views), descriptions.mean(0, keepdim=True), self.sketch.person(photos))

    def _look_at(self, identity: Identity, targets: Crops, look: Look) -> tuple[Layers, View]:
        layers = self.mesh.layers(identity.appearance, shown(targets), look)
        return layers, view_of(layers, identity.description, identity.appearance.shape, self.describe)

    def render(self, identity: Identity, targets: Crops, look: Look) -> Patch:
        targets = self.mesh.shaved(identity.appearance, targets, look.strength)
        layers, view = self._look_at(identity, targets, look)
        output = self.retouch(layers, self.engine(*transformer_inputs(view))[0], identity.description)
        correction = self.sketch(layers, correction_of(output, layers.scene, look.strength), identity.traits)
        return self.mesh.draw(identity.appearance, targets, look, correction)

    def correspondence(self, identity: Identity, target: Crops) -> Tensor:
        _, view = self._look_at(identity, target, Look())
        return picture_of_matches(self.engine, view.render, view.target, view.guide)
