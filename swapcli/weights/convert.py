"""Importing the FaceSwapper authors' checkpoint."""

import warnings
from pathlib import Path

import torch

from swapcli.errors import SwapError
from swapcli.networks.faceswapper import PRESETS, FaceSwapper
from swapcli.weights.store import Card, save_weights


def import_faceswapper(checkpoint: Path, output: Path) -> None:
    """Only tensors are read: a pickle that carries code is refused. The release's unused tensors are dropped."""
    if not checkpoint.is_file():
        raise SwapError(f"{checkpoint}: no such file")
    try:
        with warnings.catch_warnings(action="ignore"):
            saved = torch.load(checkpoint, "cpu", weights_only=True)
    except Exception as error:
        raise SwapError(f"{checkpoint}: refused: it is damaged, or holds more than plain tensors") from error
    with torch.device("meta"):
        wanted = FaceSwapper(PRESETS["paper"]).state_dict()
    tensors = saved.get("generator") if isinstance(saved, dict) else None
    for name, like in wanted.items():
        if not isinstance(tensors, dict) or getattr(tensors.get(name), "shape", None) != like.shape:
            raise SwapError(f"{checkpoint}: not the released FaceSwapper, since its generator lacks {name}")
    assert tensors
    card = Card("faceswapper", "paper", [{"imported": "the authors' release, CC BY-NC 4.0"}])
    save_weights(output, {name: tensors[name] for name in wanted}, card, torch.float32)
