"""A second look at a swap. The encoder says what would make it more like the source, and the retoucher weighs that."""

import torch
from torch import Tensor

from swapcli.generators.correction import WINDOW, correction_of
from swapcli.generators.describe import Describer
from swapcli.generators.imaging import blur, grey
from swapcli.generators.mesh import Layers
from swapcli.networks.retoucher import Retoucher
from swapcli.runtime import Engine
from swapcli.weights.store import shipped


def _levelled(maps: Tensor) -> Tensor:
    return maps / (3 * maps.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-12)


def clues_of(layers: Layers, draft: Tensor, description: Tensor, describe: Describer) -> Tensor:
    """(B, 18, 96, 96), for layers at 128 px and a generator's output for them."""
    scene, swap = layers.scene, layers.corrected(correction_of(draft, layers.scene))
    seen, brighter = grey(swap), grey(describe.gradient(swap, scene.mesh, description))
    # By the chain rule, these are the gradients of a flow and of the gate on detail.
    moving = torch.cat(torch.gradient(seen, dim=(3, 2)), 1) * brighter
    sharpening = (seen - blur(seen, 0.025)) * brighter
    advice = blur(brighter, 0.02), blur(brighter, 0.05), blur(moving, 0.035), blur(sharpening, 0.035)
    pictures = swap * 2 - 1, layers.target * 2 - 1, 4 * (grey(layers.target) - seen)
    guide = scene.uv, layers.opacity, scene.on_mesh, 20 * scene.flow
    return torch.cat([*pictures, *guide, *map(_levelled, advice)], 1)[WINDOW]


class Retouch:
    def __init__(self, describe: Describer, device: torch.device) -> None:
        weights = shipped("retoucher")
        self.describe, self.engine = describe, Engine(weights.sha256, lambda: weights.load_into(Retoucher()), device)

    def __call__(self, layers: Layers, draft: Tensor, description: Tensor) -> Tensor:
        """The generator's output, amended. Video goes without, to save time and memory."""
        if layers.moving:
            return draft
        return self.engine(clues_of(layers, draft, description, self.describe), draft)[0]
