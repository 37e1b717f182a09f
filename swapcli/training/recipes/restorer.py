"""The restorer learns to predict a person's other photos from one. What it cannot find in them is that photo's own."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.generators.imaging import to_colour
from swapcli.networks.faceswapper import EMBEDDING
from swapcli.networks.restorer import Restorer
from swapcli.training import augment
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import Plan, Settings, Tensors, start_at_zero
from swapcli.training.recipes.coded import CodedRecipe, eyes_and_texture

_OTHERS = 3


class RestorerRecipe(CodedRecipe):
    plan = Plan(6_000, batch=16, rate=3e-3)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.network = restorer = Restorer()
        start_at_zero(restorer.head)
        self.columns["appearance"] = self.appearances()
        self.embeddings, _, textures, _ = self.codes()
        self.oddness = np.log(np.square(textures).mean(1))  # hard light and a poor mesh both make a large code
        self.draw_photos = self.lottery(np.exp(self.oddness), others=1)

    def _others(self, index: int, random: np.random.Generator) -> np.ndarray:
        """Ordinary photos, and like this one: a beard or an age that they do not share would be restored away."""
        album = self.faces.photos_of[self.faces.people[index]]
        others = album[album != index] if len(album) > 1 else album
        likeness = self.embeddings[others] @ self.embeddings[index] / EMBEDDING
        chances = np.exp(8 * likeness - 2 * self.oddness[others])
        return random.choice(others, _OTHERS, p=chances / chances.sum())

    def example(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        (index,) = self.draw_photos(random, 1)
        rows = self.columns["appearance"][[index, *self._others(index, random)]]
        textures = eyes_and_texture(torch.from_numpy(rows))[1].float().numpy()[..., :: random.choice((-1, 1))]
        return {"texture": augment.mislit(textures[0], random), "others": textures[1:].copy()}

    def forward(self, batch: Tensors) -> Tensors:
        return {"restored": batch["texture"] + self.network(batch["texture"])}

    def losses(self, batch: Tensors) -> Tensors:
        restored, others = batch["restored"], batch["others"]
        error = F.smooth_l1_loss(restored[:, None].expand_as(others), others, reduction="none", beta=0.15)
        return {"restoration": (error * self.coder.mesh.model.atlas.skin(restored.shape[-1])).mean()}

    def pictures(self, batch: Tensors) -> list[Tensor]:
        return [to_colour(each) for each in (batch["texture"], batch["restored"], batch["others"][:, 0])]
