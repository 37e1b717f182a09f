"""Whom a crop shows, by the shipped encoder: what steers the compact networks."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.faces.recognise import both_ways
from swapcli.generators.reframe import arcface_crops
from swapcli.networks.faceswapper import EMBEDDING, compact_encoder
from swapcli.runtime import Engine
from swapcli.weights.store import Weights, shipped


class _Opened(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.encoder = compact_encoder()
        weights.load_into(self.encoder)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        features = self.encoder.model(crops).flatten(1)
        return F.normalize(self.encoder.final_layer(features)), features


class Describer:
    def __init__(self, device: torch.device) -> None:
        weights = shipped("encoder")
        self.engine = Engine(f"{weights.sha256} opened", lambda: _Opened(weights), device)

    @cached_property
    def _differentiable(self) -> nn.Module:
        network = self.engine.build().eval().requires_grad_(False)
        return network.to(self.engine.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, image: Tensor, mesh: Tensor, mirror: bool = True) -> Tensor:
        """(B, 128 + 512), each of about unit variance: the embedding, and the features that it is made from.

        With `mirror`, it is the mean over the face and its mirror image.
        """
        crops = arcface_crops(image, mesh) * 2 - 1
        embedding, features = both_ways(self.engine, crops) if mirror else self.engine(crops)
        return torch.cat([F.normalize(embedding) * EMBEDDING**0.5, features], 1)

    @torch.inference_mode(False)  # which turns gradients on, whatever the caller has set
    def gradient(self, image: Tensor, mesh: Tensor, description: Tensor) -> Tensor:
        """The change in each pixel that would bring the image closest to a description, or to its embedding alone."""
        image = image.detach().clone().requires_grad_()
        crops = arcface_crops(image, mesh) * 2 - 1
        seen = both_ways(self._differentiable, crops.contiguous(memory_format=torch.channels_last))
        parts = zip(seen, description.clone().tensor_split([EMBEDDING], 1), strict=True)
        likeness = [F.cosine_similarity(own, wanted).sum() for own, wanted in parts if wanted.numel()]
        return torch.autograd.grad(likeness, image)[0]
