"""Choosing a generator by name or by its weights."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from swapcli.errors import UsageError
from swapcli.generators.base import Generator
from swapcli.generators.faceswapper import CompactFaceSwapper
from swapcli.generators.mesh import MeshGenerator
from swapcli.generators.paper import PaperFaceSwapper, PaperTransformer
from swapcli.generators.transformer import CompactTransformer
from swapcli.weights.store import Weights, open_weights, shipped

DEFAULT = "transformer"
TRAINED: dict[tuple[str, str], Callable[[Weights, torch.device], Generator[Any]]] = {
    ("transformer", "compact"): CompactTransformer,
    ("transformer", "paper"): PaperTransformer,
    ("faceswapper", "compact"): CompactFaceSwapper,
    ("faceswapper", "paper"): PaperFaceSwapper,
}


def choose_weights(name: str | None, location: str | Path | None) -> Weights | None:
    """None stands for the mesh generator, which has none."""
    if name not in (None, "mesh", "transformer", "faceswapper"):
        raise UsageError(f"--generator {name}: choose mesh, transformer or faceswapper")
    if not location:
        return None if (name or DEFAULT) == "mesh" else shipped(name or DEFAULT)
    weights = open_weights(location, name)
    if (weights.card.model, weights.card.preset) not in TRAINED:
        raise UsageError(f"{location}: these are {weights.card.model} weights, not a generator's")
    return weights


def load_generator(weights: Weights | None, device: torch.device) -> Generator[Any]:
    return TRAINED[weights.card.model, weights.card.preset](weights, device) if weights else MeshGenerator(device)
