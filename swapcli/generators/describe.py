"""Whom a crop shows, by the shipped encoder: what steers the compact networks."""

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

    def __call__(self, image: Tensor, mesh: Tensor, mirror: bool = True) -> Tensor:
        """(B, 128 + 512), each of about unit variance: the embedding, and the features that it is made from.

        With `mirror`, it is the mean over the face and its mirror image.
        """
        crops = arcface_crops(image, mesh) * 2 - 1
        embedding, features = both_ways(self.engine, crops) if mirror else self.engine(crops)
        return torch.cat([F.normalize(embedding) * EMBEDDING**0.5, features], 1)
