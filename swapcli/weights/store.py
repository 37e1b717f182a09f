"""Our weight files: safetensors, with a card in the header that says what they are."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from swapcli.errors import SwapError, UsageError
from swapcli.files import sha256, whole_file
from swapcli.weights.manifest import fetch, models

FORMAT = 1


@dataclass(frozen=True)
class Card:
    model: str
    preset: str = "compact"
    training: list[dict[str, Any]] = field(default_factory=list)  # one record a run, oldest first
    format: int = FORMAT


@dataclass(frozen=True)
class Weights:
    path: Path
    card: Card
    sha256: str

    def tensors(self) -> dict[str, Tensor]:
        stored = load_file(self.path)
        return {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in stored.items()}

    def tensor(self, name: str) -> Tensor:
        with safe_open(self.path, "pt") as file:
            return file.get_tensor(name).float()

    def load_into(self, network: nn.Module) -> nn.Module:
        try:
            network.load_state_dict(self.tensors())
        except RuntimeError as error:
            raise SwapError(
                f"{self.path}: its tensors are not those of the {self.card.model} it claims to be"
            ) from error
        return network


def open_weights(location: str | Path, model: str | None = None) -> Weights:
    """Open a file, or `hf://OWNER/REPO/FILE`. With `model`, refuse weights of anything else."""
    path = _from_hub(str(location)) if str(location).startswith("hf://") else Path(location)
    if not path.is_file():
        raise SwapError(f"{path}: no such file")
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["swapcli"])
        if header["format"] > FORMAT:
            raise SwapError(f"{path}: saved by a newer swapcli (format {header['format']}); upgrade to open it")
        card = Card(**header)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise SwapError(
            f"{path}: not swapcli weights. Convert a FaceSwapper checkpoint with `weights import`"
        ) from error
    if model and card.model != model:
        raise UsageError(f"{path}: these are {card.model} weights, not {model} weights")
    return Weights(path, card, sha256(path))


def shipped(model: str) -> Weights:
    if model not in models():
        raise SwapError(f"no {model} weights come with swapcli: train some, and pass them with --weights")
    return open_weights(fetch(model))


def save_weights(path: Path, tensors: Mapping[str, Tensor], card: Card, dtype: torch.dtype = torch.float16) -> None:
    stored = {name: t.detach().to("cpu", dtype if t.is_floating_point() else None) for name, t in tensors.items()}
    if broken := [name for name, tensor in stored.items() if not tensor.isfinite().all()]:
        raise SwapError(f"{path} was not written: {broken[0]} is not finite")
    with whole_file(path) as draft:
        packed = {name: tensor.contiguous() for name, tensor in stored.items()}
        draft.write_bytes(save(packed, {"swapcli": json.dumps(asdict(card))}))


def _from_hub(address: str) -> Path:
    from huggingface_hub import hf_hub_download

    parts = address.removeprefix("hf://").split("/", 2)
    if len(parts) < 3:
        raise UsageError(f"{address}: write it as hf://OWNER/REPO/FILE")
    try:
        return Path(hf_hub_download("/".join(parts[:2]), parts[2]))
    except Exception as error:
        raise SwapError(f"{address}: could not download it ({type(error).__name__}); pass a local file") from error
