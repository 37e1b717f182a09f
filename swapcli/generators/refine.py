"""What the compact networks share: their view of a mesh render, and how their output corrects it.

They work at 128 px and only correct, so fine detail stays at the target's resolution.
"""

import torch
from torch import Tensor

from swapcli.generators.imaging import blur, pixel_grid, spread
from swapcli.generators.mesh import Layers
from swapcli.resample import resized, sample

SIZE = 128
_MOST_FLOW = 0.03


def network_inputs(layers: Layers) -> tuple[Tensor, Tensor, Tensor]:
    """The render and the target, in [-1, 1], and a guide (B, 6, 128, 128): atlas place, two masks, head direction.

    The target's face is blurred until only its light and broad expression are left. Shown more, a network copies it.
    """
    target, face, opacity = (resized(layer, SIZE) for layer in (layers.target, layers.face, layers.opacity))
    uv, on_mesh = layers.scene.atlas_at(SIZE)
    hidden = resized(spread(resized(target, 64), resized(opacity, 64) + 1e-3, 0.04, doubt=1e-6), SIZE)
    direction = layers.direction[:, :2, None, None].expand(-1, -1, SIZE, SIZE)
    guide = torch.cat([uv, opacity, on_mesh, 2 * direction], 1)
    return torch.lerp(target, face, opacity) * 2 - 1, torch.lerp(target, hidden, opacity) * 2 - 1, guide


def corrected(layers: Layers, output: Tensor) -> Tensor:
    """The face layer after a network's output (B, 6, 128, 128): flow, detail gate, exposure. Zero changes nothing."""
    size = layers.face.shape[-1]
    flow, gate, exposure = output.float().split((2, 1, 3), 1)
    broad = blur(resized(layers.face, SIZE), 0.025).clamp(0, 1)
    gate = gate.tanh()
    offset = exposure * (broad + 0.04) * (1.15 - broad) - gate * broad  # the first term is the slope of `to_colour`
    change = resized(torch.cat([1 + gate, offset], 1), size)
    # The flow dies out towards the eyes, mouth and outline, which the mesh has already put in place.
    free = blur(resized(layers.opacity, 32), 0.04).pow(4)
    flow = resized(blur(resized(flow, 32), 0.04).tanh() * free * _MOST_FLOW, size)
    return torch.addcmul(
        change[:, 1:], change[:, :1], sample(layers.face, pixel_grid(size, output.device) + flow, "bicubic")
    )
