"""The optician learns from the parser's labels. It is shown glasses on every other face, most of them real."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.networks.optician import BAND, SIZE, Optician, worn
from swapcli.networks.parser import Part
from swapcli.training import augment, decoys, occluders, strays
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import Plan, Settings, Tensors, as_images
from swapcli.training.recipes.parser import GLASSES, UNKNOWN, LabelledRecipe, glasses_in, parts_from


class OpticianRecipe(LabelledRecipe):
    plan = Plan(steps=10_000, batch=16, rate=5e-3)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.network = Optician()
        # Dark glasses are easy, so clear ones count double.
        clear = [index for index in self.with_glasses if (parts_from(self.labels[index]) == Part.LENS).any()]
        self.wearers = [*self.with_glasses, *clear]

    def example(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        index = int(random.choice(self.wearers if self.wearers and random.random() < 0.35 else len(self.faces)))
        image, mesh = np.array(self.faces.crops[index]), (self.faces.meshes[index] + 1) * SIZE / 2
        wanted = np.dstack(glasses_in(self.labels[index]))
        if GLASSES not in self.labels[index] and random.random() < 0.12:
            frames, lenses = occluders.glasses(mesh, random)
            image = occluders.cover(image, frames, random)
            wanted = np.dstack([(lenses > 0) | (frames[1] > 60), frames[1] > 60]).astype(np.uint8)
        if random.random() < 0.08:
            image = decoys.under_a_brim(image, mesh, random)
        if random.random() < 0.1:
            image = occluders.cover(image, strays.loose_hairs(np.full(3, 50), random), random)
        if random.random() < 0.1:
            layer = occluders.thing(self.faces.crops[random.integers(len(self.faces))], image[150, 128], random)
            image, wanted[layer[1] > 100] = occluders.cover(image, layer, random), 0
        matrix = augment.jitter(random, 0.045, squeeze=0.07)
        image, wanted = augment.warp(image, matrix, SIZE), augment.warp(wanted, matrix, SIZE, cv2.INTER_NEAREST)
        image = augment.sheen(image, random) if random.random() < 0.12 else augment.relight(image, random)
        image = augment.degrade(image, random, chance=0.4)
        return {"image": image[BAND[1:]].copy(), "wanted": wanted[BAND[1:]].transpose(2, 0, 1).copy()}

    def forward(self, batch: Tensors) -> Tensors:
        return {"logits": self.network(as_images(batch["image"]))}

    def losses(self, batch: Tensors) -> Tensors:
        logits, wanted = batch["logits"].float(), (batch["wanted"] == 1).float()
        errors = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none") * (batch["wanted"] != UNKNOWN)
        wears = (worn(wanted) > 0.5).float()
        return {
            "glasses": 4 * errors[:, 0].mean(),
            "frame": 4 * (errors * (1 + wanted))[:, 1].mean(),
            "worn": 0.15 * F.binary_cross_entropy_with_logits(worn(logits), wears),
        }

    def pictures(self, batch: Tensors) -> list[Tensor]:
        masks = (batch["wanted"] == 1).float(), batch["logits"].float().sigmoid()
        return [as_images(batch["image"]), *(F.pad(mask, (0, 0, 0, 0, 1, 0)) for mask in masks)]
