"""Telling people apart: with our encoder, with FaceNet, or with any ArcFace-style ONNX model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.errors import SwapError, UsageError
from swapcli.faces.align import ARCFACE_TEMPLATE, Pixels, alignment, cut, full_scale
from swapcli.faces.mesh import Face
from swapcli.files import sha256
from swapcli.networks.faceswapper import MAP_SIZES, WithMaps, compact_encoder
from swapcli.networks.prelu import PRelu
from swapcli.runtime import Engine
from swapcli.weights.store import open_weights, shipped

SIZE = 112
# Cosines. benchmarks/verification.py shows how often strangers pass each.
SAME_PERSON = 0.3
SURELY_SAME = 0.5


@dataclass(frozen=True)
class RecogniserModel:
    """A network from ArcFace crops (B, 3, 112, 112), RGB in [-1, 1], to embeddings."""

    name: str
    key: str  # the same for the same weights under any name
    build: Callable[[], nn.Module]
    teachers: tuple[str, ...] = ()  # keys of the recognisers it was distilled from


def recogniser_model(choice: str | None = None, with_maps: bool = False) -> RecogniserModel:
    """`encoder` (ours, the default), `facenet`, an ONNX file, or encoder weights from `swapcli train`.

    `with_maps` adds, after the embedding, whichever feature maps of `MAP_SIZES` the network has.
    """
    if choice == "facenet":
        return RecogniserModel("facenet", "facenet", _facenet)
    if choice and choice.lower().endswith(".onnx"):
        path = _onnx_file(choice)
        return RecogniserModel(path.name, sha256(path), lambda: from_onnx(path, "last" if with_maps else "none"))
    if choice not in (None, "encoder") and not str(choice).endswith(".safetensors"):
        raise UsageError(f"--recognizer {choice}: choose encoder, facenet, MODEL.onnx or WEIGHTS.safetensors")
    weights = open_weights(choice, "encoder") if choice and choice != "encoder" else shipped("encoder")

    def build() -> nn.Module:
        weights.load_into(encoder := compact_encoder())
        return WithMaps(encoder) if with_maps else encoder

    return RecogniserModel("encoder", weights.sha256, build, tuple(run["recognizer"] for run in weights.card.training))


def _onnx_file(choice: str) -> Path:
    import onnx
    from google.protobuf.message import DecodeError

    path = Path(choice)
    if not path.is_file():
        raise SwapError(f"{path}: no such file")
    try:
        shape = [side.dim_value for side in onnx.load(path).graph.input[0].type.tensor_type.shape.dim]
    except (DecodeError, IndexError) as error:
        raise SwapError(f"{path}: not an ONNX model") from error
    if shape[1:] != [3, SIZE, SIZE]:
        raise SwapError(f"{path}: not an ArcFace-style model, which takes N x 3 x {SIZE} x {SIZE}")
    return path


def from_onnx(path: Path, maps: Literal["none", "last", "all"]) -> nn.Module:
    """The model in torch, where gradients pass through it.

    After the embedding come the `maps` that enter or leave its residual blocks: all, or the last of each size.
    """
    import onnx
    import onnx2torch

    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    sums = [node for node in model.graph.node if node.op_type == "Add"]
    convolved = {node.input[0] for node in model.graph.node if node.op_type == "Conv"}
    names = {name for node in sums for name in (*node.output, *convolved.intersection(node.input))}
    every = [value for value in model.graph.value_info if value.name in names]
    by_size = {side.dim_value: value for value in every for side in value.type.tensor_type.shape.dim[3:]}
    last = [by_size[size] for size in MAP_SIZES if size in by_size]
    model.graph.output.extend({"none": [], "last": last, "all": every}[maps])
    for opset in model.opset_import:  # onnx2torch stops at 18; for these operators, later ones only add number types
        opset.version = min(opset.version, 18)
    try:
        network = onnx2torch.convert(model)
    except NotImplementedError as error:
        raise SwapError(f"{path}: cannot be read into torch: {error}") from error
    for name, layer in network.named_children():
        if type(layer).__name__ == "OnnxPReLU":
            setattr(network, name, PRelu())
    return network


def _facenet() -> nn.Module:
    from facenet_pytorch import InceptionResnetV1

    try:
        network = InceptionResnetV1(pretrained="vggface2")
    except Exception as error:
        raise SwapError(f"facenet-pytorch could not load its vggface2 weights ({type(error).__name__})") from error
    return nn.Sequential(nn.Upsample(160, mode="bilinear"), network)


def both_ways(network: Callable[[Tensor], Sequence[Tensor]], crops: Tensor) -> list[Tensor]:
    """Each output for ArcFace crops in [-1, 1], as the mean over the face and its mirror image."""
    return [output.unflatten(0, (2, -1)).mean(0) for output in network(torch.cat([crops, crops.flip(3)]))]


class Recogniser:
    def __init__(self, device: torch.device, choice: str | None = None) -> None:
        self.model = recogniser_model(choice)
        self.engine = Engine(self.model.key, self.model.build, device)

    def embed_crops(self, crops: Tensor) -> Tensor:
        """Unit vectors for ArcFace crops in [0, 1]."""
        return F.normalize(both_ways(self.engine, crops * 2 - 1)[0])

    def embed(self, pixels: Pixels, faces: Sequence[Face]) -> np.ndarray:
        crops = np.stack([cut(pixels, alignment(face.mesh, ARCFACE_TEMPLATE), SIZE) for face in faces])
        return self.embed_crops(torch.from_numpy(crops).permute(0, 3, 1, 2) / full_scale(crops)).cpu().numpy()
