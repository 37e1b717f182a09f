"""The retoucher learns on the swaps of both shipped generators, by their own losses."""

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.generators.mesh import Layers
from swapcli.generators.retouch import clues_of
from swapcli.networks import faceswapper
from swapcli.networks.retoucher import Retoucher
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import Plan, Settings, Tensors, start_at_zero
from swapcli.training.recipes.compact import CompactRecipe, CompactTransformerRecipe
from swapcli.weights.store import shipped

_FACESWAPPER_SHARE = 0.35
# Over the generators' weights. Its flow is what gains likeness cleanly, so that alone is restrained less.
_EMPHASIS = {"identity": 3.2, "traits": 4, "leak": 6, "pose": 4, "expression": 3, "disturbance": 0.5}
_EMPHASIS |= {"reconstruction": 10, "adversarial": 4, "marks": 8}


class RetoucherRecipe(CompactTransformerRecipe):
    plan = Plan(3_500, batch=8, rate=3e-3, loss_networks=CompactRecipe.plan.loss_networks)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.swapper = faceswapper.FaceSwapper(faceswapper.PRESETS["compact"])
        for name, network in (("transformer", self.transformer), ("faceswapper", self.swapper)):
            shipped(name).load_into(network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network = self.retoucher = Retoucher()
        start_at_zero(self.retoucher.head)

    def generate(self, sources: Tensors, targets: Crops) -> tuple[Layers, Tensor]:
        with torch.no_grad():
            if torch.rand(()) < _FACESWAPPER_SHARE:
                description = sources["code"][:, : faceswapper.EMBEDDING]
                layers, draft = self.from_code(self.swapper, sources["code"], targets)
            else:
                description = sources["description"]
                layers, draft = super().generate(sources, targets)
            with self.geometry():
                clues = clues_of(layers, draft.float(), description, self.coder.describe)
        return layers, self.retoucher(clues.contiguous(memory_format=torch.channels_last), draft.float())

    def losses(self, batch: Tensors) -> Tensors:
        return {name: _EMPHASIS.get(name, 1) * term for name, term in super().losses(batch).items()}
