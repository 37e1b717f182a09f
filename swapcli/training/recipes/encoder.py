"""The identity encoder learns to answer as an ArcFace model does, inside as well as at the end.

A few thousand people are too few to learn from embeddings alone; feature maps say far more about each.
"""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.errors import UsageError
from swapcli.faces.align import ARCFACE_TEMPLATE, alignment
from swapcli.faces.recognise import SIZE, recogniser_model
from swapcli.generators.reframe import arcface_crops
from swapcli.networks.faceswapper import EMBEDDING, MAP_SIZES, WithMaps, compact_encoder
from swapcli.runtime import Engine
from swapcli.training import augment
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import Plan, Recipe, Settings, Tensors, as_images


class EncoderRecipe(Recipe):
    plan = Plan(steps=12_000, batch=32, rate=3e-3)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        if not settings.recognizer or not settings.recognizer.lower().endswith(".onnx"):
            raise UsageError("the encoder is distilled from an ArcFace-style model: pass --recognizer MODEL.onnx")
        teacher = recogniser_model(settings.recognizer, with_maps=True)
        self.trained_against["recognizer"] = teacher.key
        self.teacher = Engine(f"{teacher.key} with maps", teacher.build, device)
        self.network = encoder = compact_encoder()
        self.pupil = WithMaps(encoder)
        embedding, *hints = self.teacher(torch.zeros(1, 3, SIZE, SIZE))
        own = {each.shape[-1]: each for each in self.pupil(torch.zeros(2, 3, SIZE, SIZE))[1:]}
        self.helpers = self.adapters = nn.ModuleDict(
            {str(hint.shape[-1]): nn.Conv2d(own[hint.shape[-1]].shape[1], hint.shape[1], 1) for hint in hints}
        )
        self.adapters["end"] = (
            nn.Identity() if embedding.shape[1] == EMBEDDING else nn.Linear(EMBEDDING, embedding.shape[1])
        )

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

    def forward(self, batch: Tensors) -> Tensors:
        inputs = dict(zip(("end", *map(str, MAP_SIZES)), self.pupil(as_images(batch["image"]) * 2 - 1), strict=True))
        return {name: adapter(inputs[name]) for name, adapter in self.adapters.items()}

    def losses(self, batch: Tensors) -> Tensors:
        embedding, *hints = self.teacher(as_images(batch["image"]) * 2 - 1)
        terms = {"embedding": 3 * (1 - F.cosine_similarity(batch["end"].float(), embedding).mean())}
        for hint in hints:
            size = str(hint.shape[-1])
            terms[f"map{size}"] = F.mse_loss(batch[size].float(), hint / hint.std())
        return terms

    @torch.no_grad()
    def finished(self, weights: Tensors) -> Tensors:
        """Centre the embeddings, and turn down the directions in which one person's photos differ (WCCN)."""
        albums = self.faces.albums()
        if not albums:
            return weights
        network = compact_encoder().eval().to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        network.load_state_dict(weights)
        apart, everything = [], []
        for photos in albums:
            image, mesh = (
                as_images(torch.from_numpy(self.faces.crops[photos])),
                torch.from_numpy(self.faces.meshes[photos]),
            )
            embeddings = network(arcface_crops(image, mesh).to(self.device) * 2 - 1)
            apart.append(F.normalize(embeddings) - F.normalize(embeddings).mean(0))
            everything.append(embeddings)
        variance, axes = torch.linalg.eigh(torch.cat(apart).T.cov())
        whiten = axes * (variance / variance.mean() + 0.1).rsqrt() @ axes.T
        matrix, bias = weights["final_layer.0.weight"], weights["final_layer.0.bias"] - torch.cat(everything).mean(0)
        return weights | {"final_layer.0.weight": whiten @ matrix, "final_layer.0.bias": whiten @ bias}

    def pictures(self, batch: Tensors) -> list[Tensor]:
        return [as_images(batch["image"])]
