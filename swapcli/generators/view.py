"""What the compact networks see of a mesh render."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.generators.correction import SIZE, WINDOW
from swapcli.generators.describe import Describer
from swapcli.generators.imaging import spread
from swapcli.generators.keys import key_frames
from swapcli.generators.mesh import Layers
from swapcli.networks.faceswapper import EMBEDDING
from swapcli.resample import resized, stretched

_APART, _APART_AT_REST = 5, 9  # key frames, at most
_AT_REST = 0.015  # how far the mesh may move within its crop: about one of the networks' pixels


class View(NamedTuple):
    """Maps are (B, C, 96, 96), and pictures are in [-1, 1]."""

    render: Tensor
    target: Tensor  # blurred until only light and broad expression are left: shown more, a network copies the face
    guide: Tensor  # atlas x and y, opacity, where the mesh is, and the head's direction
    steering: Tensor  # for `Steering`


def shown(targets: Crops) -> Crops:
    """The targets at the networks' size. Of a video they see key frames."""
    moved = (targets.mesh - targets.mesh[:1])[..., :2].norm(dim=2).mean(1).max()
    targets = key_frames(targets, _APART_AT_REST if moved < _AT_REST else _APART)
    return replace(targets, image=resized(targets.image, SIZE))


def view_of(layers: Layers, description: Tensor, shape: Tensor, describe: Describer) -> View:
    """Of layers at 128 px. `description` and `shape` are the source's; the first may stop after the embedding."""
    target, opacity, scene = layers.target, layers.opacity, layers.scene
    render, count = torch.lerp(target, layers.face, opacity).clamp_(0, 1), len(target)
    hidden = resized(spread(resized(target, 64), resized(opacity, 64) + 1e-3, 0.04, doubt=1e-6), SIZE)
    direction = 2 * layers.direction[:, :2, None, None].expand_as(scene.uv)
    guide = torch.cat([scene.uv, opacity, scene.on_mesh, direction], 1)

    # A small network cannot tell how like the source a render is, so the encoder tells it. In video, the answer
    # glides from the first frame's to the last one's.
    rows = [0, -1] if layers.moving and count > 2 else list(range(count))
    seen = describe(render[rows], scene.mesh[rows], mirror=False)[:, : description.shape[1]]
    lacking = description - stretched(seen, count)
    steering = torch.cat([description[:, :EMBEDDING].expand(count, -1), lacking, shape.expand(count, -1)], 1)
    return View(render[WINDOW] * 2 - 1, torch.lerp(target, hidden, opacity)[WINDOW] * 2 - 1, guide[WINDOW], steering)
