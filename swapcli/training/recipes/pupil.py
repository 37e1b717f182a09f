"""What the recognisers that we distil share: a teacher, and faces for it to describe."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from swapcli.errors import UsageError
from swapcli.faces.align import ARCFACE_TEMPLATE, alignment
from swapcli.faces.recognise import SIZE
from swapcli.files import sha256
from swapcli.training import augment
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import Recipe, Settings, Tensors, as_images


class PupilRecipe(Recipe):
    taught_by = "an ArcFace-style model", "MODEL.onnx"

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.path, (kind, file) = Path(settings.recognizer or ""), self.taught_by
        if self.path.suffix.lower() != Path(file).suffix:
            raise UsageError(f"the {settings.model} is distilled from {kind}: pass --recognizer {file}")
        self.trained_against["recognizer"] = sha256(self.path)

    def _face(self, random: np.random.Generator) -> np.ndarray:
        index = random.integers(len(self.faces))
        to_arcface = np.vstack([alignment(self.faces.meshes[index], ARCFACE_TEMPLATE), (0, 0, 1)])
        matrix = augment.jitter(random, 0.025, squeeze=0.04) @ to_arcface
        return cv2.resize(
            augment.warp(self.faces.crops[index], matrix, 2 * SIZE), (SIZE, SIZE), None, 0, 0, cv2.INTER_AREA
        )

    def example(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        image = self._face(random)
        if random.random() < 0.5:  # parts of two people make a third, whom the teacher can describe as well
            share = np.clip(0.5 + augment.smooth_noise(random, SIZE, 4)[..., 0], 0, 1)
            image = cv2.blendLinear(image, self._face(random), share, 1 - share)
        return {"image": augment.degrade(augment.relight(image, random, 0.5), random, chance=0.15)}

    def pictures(self, batch: Tensors) -> list[Tensor]:
        return [as_images(batch["image"])]
