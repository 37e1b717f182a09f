"""The compact Face Transformer: it matches the mesh render to the target, and corrects it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.generators.appearance import Appearance, appearance_of, one_person
from swapcli.generators.base import Look
from swapcli.generators.compact import CompactGenerator, Draft
from swapcli.generators.correction import correction_of
from swapcli.generators.correspondence import picture_of_matches
from swapcli.generators.describe import Describer
from swapcli.generators.mesh import Layers, MeshGenerator
from swapcli.generators.restore import Restore
from swapcli.generators.view import View, shown, view_of
from swapcli.networks.transformer import PRESETS, FaceTransformer
from swapcli.runtime import Engine
from swapcli.weights.store import Weights


class Identity(NamedTuple):
    appearance: Appearance
    description: Tensor  # by the encoder
    traits: Tensor  # by the witness


def transformer_inputs(view: View) -> tuple[Tensor, ...]:
    return view.render, view.target, view.target, view.guide, view.steering


class CompactTransformer(CompactGenerator[Identity]):
    def __init__(self, weights: Weights, device: torch.device) -> None:
        super().__init__(MeshGenerator(device), Describer(device), device)
        self.restore = Restore(device)
        self.engine = Engine(weights.sha256, lambda: weights.load_into(FaceTransformer(PRESETS["compact"])), device)

    def identify(self, photos: Sequence[Crops]) -> Identity:
        descriptions = torch.cat([self.describe(photo.image, photo.mesh) for photo in photos])
        views = [self.restore(appearance_of(photo, self.mesh.model)) for photo in photos]
        traits = torch.cat([self.sketch.traits(photo) for photo in photos])
        return Identity(one_person(views), descriptions.mean(0, keepdim=True), traits.mean(0, keepdim=True))

    def _look_at(self, identity: Identity, targets: Crops, look: Look) -> tuple[Layers, View]:
        layers = self.mesh.layers(identity.appearance, shown(targets), look)
        return layers, view_of(layers, identity.description, identity.appearance.shape, self.describe)

    def draft(self, identity: Identity, targets: Crops, look: Look) -> Draft:
        targets = self.mesh.shaved(identity.appearance, targets, look.strength)
        layers, view = self._look_at(identity, targets, look)
        output = self.retouch(layers, self.engine(*transformer_inputs(view))[0], identity.description)
        correction = correction_of(output, layers.scene, look.strength)
        return Draft(identity.appearance, targets, look, layers, correction, identity.traits)

    def correspondence(self, identity: Identity, target: Crops) -> Tensor:
        _, view = self._look_at(identity, target, Look())
        return picture_of_matches(self.engine, view.render, view.target, view.guide)
