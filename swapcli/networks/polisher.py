"""The polisher: how a swap would look in its target's light and with its expression."""

import torch
from torch import Tensor

from swapcli.networks.residual import Eraser


class Polisher(Eraser):
    def __init__(self) -> None:
        super().__init__(12, 96, (24, 48, 96, 128))

    def forward(self, seen: Tensor) -> Tensor:
        """From what `seen_by_polisher` gives, to a gate on detail and an exposure: (B, 4, 96, 96)."""
        erased, added = self.erased_and_added(seen)
        return torch.cat([-erased.tanh(), 0.3 * added], 1)
