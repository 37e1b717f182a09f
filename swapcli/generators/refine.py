"""What the compact networks share: their view of a mesh render, and how their output corrects it.

They work on the face's part of a 128 px crop and only correct, so fine detail stays at the target's resolution.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.generators.base import Patch
from swapcli.generators.describe import Describer
from swapcli.generators.imaging import blur, grey, pixel_grid, ramp, spread
from swapcli.generators.mesh import Layers
from swapcli.networks.faceswapper import EMBEDDING
from swapcli.resample import resized, sample

SIZE = 128
WINDOW = np.s_[..., 28:124, 16:112]  # the part of that crop which the networks see
_AROUND = (16, 16, 28, 4)
_MOST_FLOW = 0.05
_TINT = 0.3  # of the colour that a network asks for; all of it shows as blotches


class View(NamedTuple):
    """Maps are (B, C, 96, 96), and pictures are in [-1, 1]."""

    render: Tensor
    target: Tensor  # blurred until only light and broad expression are left: shown more, a network copies the face
    guide: Tensor  # atlas x and y, opacity, where the mesh is, and the head's direction
    steering: Tensor  # for `Steering`


def view_of(layers: Layers, description: Tensor, shape: Tensor, describe: Describer, consecutive: bool) -> View:
    """`description` and `shape` are the source's. The description may stop after the embedding."""
    target, face, opacity = (resized(layer, SIZE) for layer in (layers.target, layers.face, layers.opacity))
    render, count = torch.lerp(target, face, opacity).clamp_(0, 1), len(target)
    hidden = resized(spread(resized(target, 64), resized(opacity, 64) + 1e-3, 0.04, doubt=1e-6), SIZE)
    uv, on_mesh = (resized(layer, SIZE) for layer in (layers.scene.uv, layers.scene.on_mesh))
    guide = torch.cat([uv, opacity, on_mesh, 2 * layers.direction[:, :2, None, None].expand_as(uv)], 1)

    # A small network cannot tell how like the source a render is, so the encoder tells it. In video, the answer
    # glides from the first frame's to the last one's.
    rows = [0, -1] if consecutive and count > 2 else list(range(count))
    seen = describe(render[rows], layers.scene.mesh[rows], mirror=False)[:, : description.shape[1]]
    lacking = description - F.interpolate(seen.T[None], count, mode="linear", align_corners=True)[0].T
    steering = torch.cat([description[:, :EMBEDDING].expand(count, -1), lacking, shape.expand(count, -1)], 1)
    return View(render[WINDOW] * 2 - 1, torch.lerp(target, hidden, opacity)[WINDOW] * 2 - 1, guide[WINDOW], steering)


@cache
def _fade(device: torch.device) -> Tensor:
    """Corrections die out towards the window's edge."""
    return ramp(pixel_grid(96, device).abs().amax(1, keepdim=True), 1, 0.9)


def corrected(layers: Layers, output: Tensor, strength: float = 1) -> tuple[Patch, Tensor]:
    """The swap after a network's output (B, 6, 96, 96): flow, detail gate, exposure. Zero changes nothing.

    The flow is returned too, as (B, 2, 32, 32).
    """
    size = layers.face.shape[-1]
    flow, gate, exposure = F.pad(output.float() * _fade(output.device), _AROUND).split((2, 1, 3), 1)
    # Seen large, a network's single pixels are a chequerboard, its fine colour is noise, and shading on the outline
    # is a second jaw line.
    inner = ramp(blur(resized(layers.scene.on_mesh, 64), 0.045), 0.7, 1)
    bright, tint = blur(grey(exposure), 0.011), blur(resized(exposure - grey(exposure), 64), 0.035)
    gate, exposure = (each * resized(inner, SIZE) for each in (blur(gate, 0.016), bright + _TINT * resized(tint, SIZE)))
    small = resized(layers.face, SIZE)
    broad = blur(small, 0.025).clamp(0, 1)
    # The gate can smooth away any detail, but strengthens only what the network saw, and only its brightness.
    less, more = gate.tanh().clamp_max(0), gate.tanh().clamp_min(0)
    slope = (broad + 0.04) * (1.15 - broad)  # of `to_colour`
    change = resized(torch.cat([1 + less, exposure * slope - less * broad + more * grey(small - broad)], 1), size)
    face = torch.addcmul(change[:, 1:], change[:, :1], layers.face)
    # The flow moves the outline too, but nothing that crosses the face.
    free = ramp(blur(resized(layers.scene.moved, 32), 0.05), 0.7, 1)
    flow = blur(resized(flow, 32), 0.04).tanh() * free * (_MOST_FLOW * strength)
    where = pixel_grid(size, output.device) + resized(flow, size)
    colour = sample(layers.flattened(face, strength), where, "bicubic")
    return Patch(colour.clamp(0, 1), layers.alpha), flow
