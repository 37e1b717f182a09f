"""How the sketch may move a face's features: smoothly, alike on both sides, and with no change of expression.

Moves are maps (B, 1, G, G) over the atlas, so those of one frame serve any other. They only go across, because a move
up or down looks like a nod.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.faces.pose import gaps
from swapcli.generators.face_model import FaceModel
from swapcli.generators.imaging import blur, spread
from swapcli.generators.scene import Scene
from swapcli.resample import resized, sample

_MOST = 0.03  # in crop coordinates


def _smooth(moves: Tensor) -> Tensor:
    mirrored = moves - moves.flip(3)
    return blur(mirrored, 0.08) - blur(mirrored, 0.4)


class Moves:
    @torch.inference_mode(False)  # the caller may be in it, and the model's tensors made in it
    def __init__(self, model: FaceModel, grid: int) -> None:
        moves = model.shape.mean.new_zeros(1, 1, grid, grid, requires_grad=True)
        mesh = model.shape.mean + F.pad(sample(moves, model.atlas.uv.clone().T[None, ..., None])[:, 0], (0, 2))
        (self.widens,) = torch.autograd.grad(gaps(mesh)[:, 3], moves)
        # The smoothest move that widens the mouth by one unit.
        self.wider = _smooth(self.widens) / (_smooth(self.widens) * self.widens).sum()

    def along(self, gradient: Tensor) -> Tensor:
        """A unit step for each face."""
        return F.normalize(self._held(_smooth(gradient)).flatten(1)).view_as(gradient)

    def limited(self, moves: Tensor) -> Tensor:
        return self._held(moves.clamp(-_MOST, _MOST))

    def _held(self, moves: Tensor) -> Tensor:
        return moves - self.wider * (moves * self.widens).sum((2, 3), keepdim=True)


def flow_in(scene: Scene) -> Callable[[Tensor], Tensor]:
    """From moves to a flow (B, 2, 32, 32), as in a `Correction`."""
    on_mesh, free = resized(scene.on_mesh, 32), scene.free()
    uv = resized(scene.uv, 32) / on_mesh.clamp_min(1e-3)
    return lambda moves: F.pad(spread(sample(moves, uv), on_mesh, 0.03, doubt=0.05) * free, (0, 0, 0, 0, 0, 1))
