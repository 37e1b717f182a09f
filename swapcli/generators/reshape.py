"""Giving the target's mesh the source's face shape, and keeping the target's pose and expression."""

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.pose import gaps, rigid_fit
from swapcli.faces.topology import GAPS, RIGID
from swapcli.generators.appearance import Appearance
from swapcli.generators.face_model import ShapeModel
from swapcli.generators.imaging import ramp
from swapcli.generators.temper import plausible

# How much of each gap stays the target's. The lips must part exactly as they did, since the teeth are the target's;
# the size of the eyes is partly identity.
_HELD = dict(zip(GAPS, (1.0, 0.85, 0.85, 1.0, 1.0), strict=True))
_HELD |= {(81, 178): 1.0, (311, 402): 1.0}  # the lips, either side of their middle
_HELD |= {(61, 17): 0.85, (291, 17): 0.85}  # the lift of a smile
# Shading for likeness brings a swap nearer the source's expression and pitch, so the mesh must lean the other way.
_HELD_IF_SHADED = _HELD | dict(zip(GAPS, (1.0, 0.95, 0.95, 1.2, 1.15), strict=True)) | {(61, 17): 1.0, (291, 17): 1.0}
_NOD_IF_SHADED = (0, -0.013, 0, 0.022, -0.008)  # in radians, for each of the last of the `turn_terms`


class Reshaper:
    def __init__(self, model: ShapeModel, shaded: bool = False) -> None:
        self.model, self.turn, held = model, model.turn.clone(), _HELD_IF_SHADED if shaded else _HELD
        self.turn[-len(_NOD_IF_SHADED) :, 0] += shaded * self.turn.new_tensor(_NOD_IF_SHADED)
        identity = torch.eye(len(model.basis), device=model.basis.device)
        # Codes are whitened, so these are the shares of each direction's variance that lie between people.
        # Weighting by the shares themselves blurs the likeness: only what is nearly all noise is held back.
        share, axes = torch.linalg.eigh((identity - model.within).cpu())
        between = (axes * ramp(share, -0.1, 0.12) @ axes.T).to(identity.device)

        # How each gap answers to the code, and the likeliest change of expression that puts the gaps back.
        wider, narrower = (gaps(model.decode(step * identity), tuple(held)) for step in (0.05, -0.05))
        response = (wider - narrower) / 0.1
        undo = torch.linalg.solve(response.T @ model.within @ response, response.T @ model.within)
        self.transfer = between @ (identity - response * response.new_tensor(list(held.values())) @ undo)

    def __call__(self, source: Appearance, targets: Crops) -> tuple[Tensor, Tensor]:
        """How far each vertex moves (B, 468, 3), and where each head points (B, 3)."""
        mean, rigid = self.model.mean, list(RIGID)
        own, rotation, scale = self.model.encode(targets.mesh)
        if targets.usual is not None:  # one change for a whole clip cannot tremble, and lets every expression through
            own = self.model.encode(targets.usual)[0].mean(0, keepdim=True)
        shape = self.model.decode((source.shape - plausible(own)) @ self.transfer)  # a grimace stays
        # Some of a change in shape looks like a turn of the head. Take that part out.
        turn, _ = rigid_fit(shape[:, rigid], mean[rigid])
        shape, direction = shape @ turn.mT @ rotation, rotation[:, 2]
        back = -self.turn_terms(source, own, direction) @ self.turn
        return (shape + torch.linalg.cross(back[:, None], shape) - mean @ rotation) * scale, direction

    @staticmethod
    def turn_terms(source: Appearance, own: Tensor, direction: Tensor) -> Tensor:
        """(B, K + 5): what makes a swap seem turned by a degree or two. A face shot from below still shows nostrils."""
        shot_from = source.shot_from(direction)
        change = (source.shape - plausible(own)).expand(len(direction), -1)
        return torch.cat([change, 5 * shot_from[:, :2], 5 * direction[:, :2], torch.ones_like(change[:, :1])], 1)
