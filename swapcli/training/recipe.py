"""What the one training loop needs to know about a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from swapcli.training.dataset import FaceSet
from swapcli.training.muon import muon_and_adam

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Settings:
    """The options of `swapcli train`. None means the preset's own."""

    data: str
    model: str = "faceswapper"
    preset: str = "compact"
    root: Path = Path("data")
    steps: int | None = None
    batch: int | None = None
    rate: float | None = None
    seed: int = 0
    init: str | None = None
    recognizer: str | None = None
    perceptual: str | None = None


@dataclass(frozen=True)
class Plan:
    """What a preset fixes."""

    steps: int
    batch: int  # over all processes together
    rate: float
    average: float = 0.99  # decay of the moving average that becomes the weights
    anneal: bool = True  # warm up, then fall to zero over the last steps
    loss_networks: dict[str, str] = field(default_factory=dict)  # by the option that replaces each


class Recipe(ABC):
    plan: Plan
    network: nn.Module  # what is saved
    helpers: nn.Module = nn.Identity()  # trained along with it, but not saved
    critic: nn.Module | None = None

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        self.faces, self.settings, self.device = faces, settings, device
        self.trained_against: dict[str, Any] = {}

    def optimisers(self, module: nn.Module, rate: float) -> list[torch.optim.Optimizer]:
        return muon_and_adam(module, rate)

    @abstractmethod
    def example(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        """One training example. All chance must come from `random`, so that a resumed run repeats it."""

    @abstractmethod
    def forward(self, batch: Tensors) -> Tensors:
        """Run the network. What this returns joins the batch for the methods below."""

    @abstractmethod
    def losses(self, batch: Tensors) -> Tensors:
        """The network's terms, already weighted."""

    def critic_losses(self, batch: Tensors) -> Tensors:
        return {}

    def finished(self, weights: Tensors) -> Tensors:
        """The weights to save once the last step is taken."""
        return weights

    @abstractmethod
    def pictures(self, batch: Tensors) -> list[Tensor]:
        """Rows (B, 3, H, W) in [0, 1] for the sample grid."""


def start_at_zero(layer: nn.Module) -> None:
    for weight in layer.parameters():
        nn.init.zeros_(weight)


def as_images(pixels: Tensor) -> Tensor:
    """uint8 (B, H, W, 3) to (B, 3, H, W) in [0, 1]."""
    return pixels.permute(0, 3, 1, 2) / 255
