"""How far a swap seems to have changed the head's pose and the expression, in a form that gradients pass through."""

import torch
from torch import Tensor

from swapcli.faces.mesh import SIZE, window_around
from swapcli.faces.pose import gaps, rigid_fit
from swapcli.faces.topology import RIGID
from swapcli.generators.reframe import frames_of, reframe
from swapcli.networks.face_mesh import FaceMesh
from swapcli.weights.manifest import fetch


class Bearing:
    def __init__(self, device: torch.device) -> None:
        self.network = FaceMesh(fetch("mesh").read_bytes()).to(device)

    def __call__(self, swapped: Tensor, real: Tensor, mesh: Tensor) -> tuple[Tensor, Tensor]:
        """The mean turn, in radians, and the mean change in the gaps. `mesh` says where the face is in the crops."""
        frames = frames_of([window_around(points) for points in mesh.cpu().numpy()], mesh.device)
        frames[:, :2] += torch.randn_like(frames[:, :2]) * 0.02  # so that only a real change pays
        windows = (reframe(image, frames, SIZE) for image in (swapped, real))
        seen, wanted = (self.network(each.contiguous(memory_format=torch.channels_last))[0] for each in windows)
        turn, _ = rigid_fit(seen[:, list(RIGID)], wanted[:, list(RIGID)])
        return (turn - turn.mT).norm(dim=(1, 2)).mean() / 8**0.5, (gaps(seen) - gaps(wanted)).abs().mean()
