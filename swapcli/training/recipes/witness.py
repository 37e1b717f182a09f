"""The witness learns from a MobileFaceNet: in a first run each block by itself, and with `--init` all of them together.

A lone block is shallow and has a lesson at every pixel, so it comes far closer to its teacher than a whole network can.
"""

import torch
import torch.nn.functional as F

from swapcli.errors import UsageError
from swapcli.faces.recognise import SIZE, from_onnx
from swapcli.networks.witness import STAGES, Witness
from swapcli.runtime import Engine
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import Plan, Settings, Tensors, as_images
from swapcli.training.recipes.pupil import PupilRecipe


class WitnessRecipe(PupilRecipe):
    plan = Plan(steps=3_000, batch=16, rate=4e-3)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.teacher = Engine(f"{self.model.key} with all maps", lambda: from_onnx(self.path, "all"), device)
        self.network = self.witness = Witness()
        _, *maps = self.teacher(torch.zeros(1, 3, SIZE, SIZE))
        layout = [(width, side) for width, side, count in STAGES for _ in range(count + 1)]
        if [each.shape[1:3] for each in maps] != layout:
            raise UsageError(f"{self.path}: the witness can learn only from a MobileFaceNet")

    def forward(self, batch: Tensors) -> Tensors:
        x = as_images(batch["image"]) * 2 - 1
        embedding, *maps = self.teacher(x)
        errors = []
        for block, wanted in zip(self.witness.blocks, [*maps, embedding], strict=True):
            wanted = wanted.to(memory_format=torch.channels_last) if wanted.ndim == 4 else wanted
            x = block(x).float()
            errors.append(F.mse_loss(x, wanted) / wanted.square().mean())
            x = x if self.settings.init else wanted
        return {"errors": torch.stack(errors)}

    def losses(self, batch: Tensors) -> Tensors:
        return {f"block{number}": error for number, error in enumerate(batch["errors"])}
