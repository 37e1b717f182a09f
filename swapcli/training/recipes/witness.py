"""The witness and the bystander learn from a recogniser each: first block by block, and with `--init` as a whole.

A lone block is shallow and has a lesson at every pixel, so it comes far closer to its teacher than a whole network can.
"""

from abc import abstractmethod
from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.errors import UsageError
from swapcli.faces.recognise import SIZE, from_onnx, recogniser_model
from swapcli.networks.bystander import Bystander
from swapcli.networks.witness import STAGES, Witness
from swapcli.runtime import Engine
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import Plan, Settings, Tensors, as_images
from swapcli.training.recipes.pupil import PupilRecipe


class BlockByBlockRecipe(PupilRecipe):
    blocks: Iterable[nn.Module]

    @abstractmethod
    def lessons(self, crops: Tensor) -> list[Tensor]:
        """What each block should give."""

    def forward(self, batch: Tensors) -> Tensors:
        x = as_images(batch["image"]) * 2 - 1
        errors = []
        for block, wanted in zip(self.blocks, self.lessons(x), strict=True):
            x = block(x).float()
            errors.append(F.mse_loss(x, wanted) / wanted.square().mean())
            x = x if self.settings.init else wanted
        return {"errors": torch.stack(errors)}

    def losses(self, batch: Tensors) -> Tensors:
        return {f"block{number}": error for number, error in enumerate(batch["errors"])}


class WitnessRecipe(BlockByBlockRecipe):
    plan = Plan(steps=3_000, batch=16, rate=4e-3)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        key = recogniser_model(settings.recognizer).key  # which checks the file
        self.teacher = Engine(f"{key} with all maps", lambda: from_onnx(self.path, "all"), device)
        self.network = witness = Witness()
        self.blocks = witness.blocks
        _, *maps = self.teacher(torch.zeros(1, 3, SIZE, SIZE))
        layout = [(width, side) for width, side, count in STAGES for _ in range(count + 1)]
        if [each.shape[1:3] for each in maps] != layout:
            raise UsageError(f"{self.path}: the witness can learn only from a MobileFaceNet")

    def lessons(self, crops: Tensor) -> list[Tensor]:
        embedding, *maps = self.teacher(crops)
        return [*(each.to(memory_format=torch.channels_last) for each in maps), embedding]


class BystanderRecipe(BlockByBlockRecipe):
    plan = Plan(steps=6_000, batch=16, rate=8e-3)
    taught_by = "EdgeFace", "edgeface_xs_q.pt"

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        from swapcli.training.edgeface import EdgeFace  # timm is slow to import

        super().__init__(faces, settings, device)
        self.teacher = Engine("edgeface", lambda: EdgeFace(self.path), device, export=False)
        self.network = bystander = Bystander()
        self.blocks = bystander.blocks

    def lessons(self, crops: Tensor) -> list[Tensor]:
        return self.teacher(crops)
