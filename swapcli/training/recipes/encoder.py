"""The identity encoder learns to answer as an ArcFace model does, inside as well as at the end.

A few thousand people are too few to learn from embeddings alone; feature maps say far more about each.
"""

import torch
import torch.nn.functional as F
from torch import nn

from swapcli.faces.recognise import SIZE, recogniser_model
from swapcli.generators.reframe import arcface_crops
from swapcli.networks.faceswapper import EMBEDDING, MAP_SIZES, WithMaps, compact_encoder
from swapcli.runtime import Engine
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import Plan, Settings, Tensors, as_images
from swapcli.training.recipes.pupil import PupilRecipe


class EncoderRecipe(PupilRecipe):
    plan = Plan(steps=12_000, batch=32, rate=3e-3)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        teacher = recogniser_model(settings.recognizer, with_maps=True)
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
