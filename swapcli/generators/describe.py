"""Whom a crop shows, by the shipped encoder: what steers the compact networks."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.faces.recognise import both_ways
from swapcli.generators.reframe import arcface_crops
from swapcli.networks.derivative import pulled_back, towards, with_backward
from swapcli.networks.faceswapper import EMBEDDING, FEATURES, compact_encoder
from swapcli.runtime import Engine
from swapcli.weights.store import Weights, shipped

DESCRIPTION = EMBEDDING + FEATURES


class _Opened(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.encoder = compact_encoder()
        weights.load_into(self.encoder)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        features = self.encoder.model(crops).flatten(1)
        return F.normalize(self.encoder.final_layer(features)), features


class _Gradient(_Opened):
    def forward(self, crops: Tensor, embedding: Tensor, features: Tensor) -> Tensor:  # type: ignore[override]
        """Of the sum of the crops' cosines with both."""
        maps, back = with_backward(self.encoder.model, crops)
        own, last = maps.flatten(1), self.encoder.final_layer
        gradient = towards(own, features) + towards(last(own), embedding) @ last.get_parameter("0.weight")
        return back(gradient[..., None, None])


class Describer:
    def __init__(self, device: torch.device) -> None:
        weights = shipped("encoder")
        self.engine = Engine(f"{weights.sha256} opened", lambda: _Opened(weights), device)
        self._gradient = Engine(f"{weights.sha256} gradient", lambda: _Gradient(weights), device)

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
        return pulled_back(self.gradient_in_crops(crops.detach(), description), crops, image)

    def gradient_in_crops(self, crops: Tensor, description: Tensor) -> Tensor:
        """The same for ArcFace crops in [-1, 1]."""
        whole = F.pad(description, (0, DESCRIPTION - description.shape[1]))
        return self._gradient(crops, *whole.expand(len(crops), -1).split([EMBEDDING, FEATURES], 1))[0]
