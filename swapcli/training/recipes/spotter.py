"""The spotter learns from marks that are drawn onto bare faces. Whatever was there before is the face's own."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.generators.cover import clear_of_glasses
from swapcli.generators.imaging import blur, ramp
from swapcli.networks.parser import FACE, Part
from swapcli.networks.spotter import SIZE, WINDOW, Spotter
from swapcli.resample import resized
from swapcli.training import augment, occluders, strays
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import Plan, Settings, Tensors, as_images
from swapcli.training.recipes.pairs import PairRecipe

_FAINT, _PLAIN = 0.015, 0.05  # changes in brightness. One between the two counts neither way
_ABOVE_LIP = 164  # a vertex


class SpotterRecipe(PairRecipe):
    plan = Plan(steps=8_000, batch=8, rate=4e-3)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.network = Spotter()
        roughness = faces.column("moustaches", lambda indices: np.array([self._upper_lip(each) for each in indices]))
        self.moustached = np.flatnonzero(roughness >= np.quantile(roughness, 0.95))

    def _upper_lip(self, index: int) -> float:
        """How rough it is. Moustaches are rare in the data, and pass for lettering unless they are shown more often."""
        centre = (self.faces.meshes[index, _ABOVE_LIP, :2] + 1) * SIZE / 2
        lip = cv2.getRectSubPix(self.faces.crops[index], (36, 5), centre.tolist())[..., 0]
        return float(np.abs(np.diff(lip / (lip.mean() + 20))).mean())

    def example(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        index = int(random.choice(self.moustached if random.random() < 0.3 else len(self.faces)))
        bare, parts = np.array(self.faces.crops[index]), self.columns["parts"][index]
        if random.random() < 0.15:
            bare = augment.sheen(bare, random)
        layers = []
        if random.random() < 0.6:
            layers.append(strays.loose_hairs(np.array(cv2.mean(bare[::2, ::2], parts[Part.HAIR] // 200)[:3]), random))
        if random.random() < 0.3:
            layers.append(strays.wire_frames((self.faces.meshes[index] + 1) * SIZE / 2, random))
        if random.random() < 0.25:
            layers.append(strays.lettering(random))
        marked = bare
        for layer in layers:
            marked = occluders.overlaid(marked, layer, random.uniform(0.3, 1.1))
        seed = random.integers(1 << 32)  # the same light falls on both, so that they differ only in the marks
        bare, marked = (augment.relight(image, np.random.default_rng(seed), 0.7) for image in (bare, marked))
        change = cv2.absdiff(bare, marked).mean(2, dtype=np.float32)[None] / 255
        image, side = augment.degrade(marked, random, chance=0.3), random.choice((-1, 1))
        maps = {"parts": parts, "change": np.maximum(cv2.blur(change[0], (3, 3)), 0.7 * change)}
        return {"image": image[:, ::side].copy()} | {name: each[..., ::side].copy() for name, each in maps.items()}

    def forward(self, batch: Tensors) -> Tensors:
        return {"logits": self.network(as_images(batch["image"])[WINDOW])}

    def losses(self, batch: Tensors) -> Tensors:
        parts, change, logits = batch["parts"] / 255, batch["change"][WINDOW], batch["logits"].float()
        face = ramp(parts[:, FACE].sum(1, keepdim=True), 0.3, 0.8)
        # Real hairs have no labels, so less is concluded from where they may lie.
        nearby = blur(parts[:, [Part.HAIR, Part.COVER]].sum(1, keepdim=True), 0.045)
        face = face * clear_of_glasses(parts)  # and nothing from around real glasses
        face, clear = (resized(each, SIZE)[WINDOW] for each in (face, 0.3 + 0.7 * ramp(nearby, 0.08, 0.01)))
        missed = 2 * clear.sqrt() * ramp(change, _FAINT, _PLAIN) * F.softplus(-logits)
        invented = clear * ramp(change, _FAINT * 1.5, _FAINT / 2) * F.softplus(logits)
        return {"missed": 10 * (face * missed).mean(), "invented": 10 * (face * invented).mean()}

    def pictures(self, batch: Tensors) -> list[Tensor]:
        masks = ramp(batch["change"][WINDOW], _FAINT, _PLAIN), batch["logits"].float().sigmoid()
        rows = as_images(batch["image"])[WINDOW], *(mask.expand(-1, 3, -1, -1) for mask in masks)
        return [row[..., 8:-8, :] for row in rows]
