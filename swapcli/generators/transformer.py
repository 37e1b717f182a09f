"""The compact Face Transformer: it matches the mesh render to the target, and corrects it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.generators.appearance import Appearance
from swapcli.generators.base import Generator, Look, Patch
from swapcli.generators.correspondence import picture_of_matches
from swapcli.generators.mesh import MeshGenerator
from swapcli.generators.refine import corrected, network_inputs
from swapcli.networks.transformer import PRESETS, FaceTransformer
from swapcli.runtime import Engine
from swapcli.weights.store import Weights


class CompactTransformer(Generator[Appearance]):
    def __init__(self, weights: Weights, device: torch.device) -> None:
        self.mesh = MeshGenerator(device)
        self.engine = Engine(weights.sha256, lambda: weights.load_into(FaceTransformer(PRESETS["compact"])), device)

    def identify(self, photos: Sequence[Crops]) -> Appearance:
        return self.mesh.identify(photos)

    def render(self, identity: Appearance, targets: Crops, look: Look) -> Patch:
        layers = self.mesh.layers(identity, targets, look)
        render, target, guide = network_inputs(layers)
        output, _ = self.engine(render, target, target, guide)
        return layers.flatten(corrected(layers, output), look.strength)

    def correspondence(self, identity: Appearance, target: Crops) -> Tensor:
        return picture_of_matches(self.engine, *network_inputs(self.mesh.layers(identity, target, Look())))
