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
from swapcli.generators.testimony import description_in
from swapcli.generators.view import View, shown, view_of
from swapcli.networks.transformer import PRESETS, FaceTransformer
from swapcli.runtime import Engine
from swapcli.weights.store import Weights


class Identity(NamedTuple):
    appearance: Appearance
    record: Tensor  # by the sketch's recognisers


def transformer_inputs(view: View) -> tuple[Tensor, ...]:
    return view.render, view.target, view.target, view.guide, view.steering


class CompactTransformer(CompactGenerator[Identity]):
    even_strengths = (0, 0.22, 0.35, 0.45, 0.54, 0.63, 0.74, 1)

    def __init__(self, weights: Weights, device: torch.device) -> None:
        super().__init__(MeshGenerator(device, shaded=True), Describer(device), device)
        self.restore = Restore(device)
        self.engine = Engine(weights.sha256, lambda: weights.load_into(FaceTransformer(PRESETS["compact"])), device)

    def identify(self, photos: Sequence[Crops]) -> Identity:
        views = [self.restore(appearance_of(photo, self.mesh.model)) for photo in photos]
        records = torch.cat([self.sketch.testimony.record(photo) for photo in photos])
        return Identity(one_person(views), records.mean(0, keepdim=True))

    def _look_at(self, identity: Identity, targets: Crops, look: Look) -> tuple[Layers, View]:
        layers = self.mesh.layers(identity.appearance, shown(targets), look)
        return layers, view_of(layers, description_in(identity.record), identity.appearance.shape, self.describe)

    def draft(self, identity: Identity, targets: Crops, look: Look) -> Draft:
        targets = self.mesh.shaved(identity.appearance, targets, look.strength)
        layers, view = self._look_at(identity, targets, look)
        output = self.retouch(layers, self.engine(*transformer_inputs(view))[0], description_in(identity.record))
        correction = correction_of(output, layers.scene, look.strength)
        return Draft(identity.appearance, targets, look, layers, correction, identity.record)

    def correspondence(self, identity: Identity, target: Crops) -> Tensor:
        _, view = self._look_at(identity, target, Look())
        return picture_of_matches(self.engine, view.render, view.target, view.guide)
