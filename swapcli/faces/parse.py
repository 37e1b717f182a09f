"""What each pixel of an aligned crop shows."""

import torch
from torch import Tensor

from swapcli.faces.glasses import Glasses, wear
from swapcli.faces.steady import steady_maps
from swapcli.files import fingerprint
from swapcli.networks.parser import SIZE, Parser, Part
from swapcli.resample import resized
from swapcli.runtime import Engine
from swapcli.weights.store import open_weights, shipped

_UNCHANGED = 0.08  # in brightness, anywhere on the face
_A_LENS = 100  # pixels


class FaceParser:
    def __init__(self, device: torch.device, weights: str | None = None) -> None:
        found = open_weights(weights, "parser") if weights else shipped("parser")
        self.engine = Engine(found.sha256, lambda: found.load_into(Parser()), device)
        self.glasses = Glasses(device)
        self.key = fingerprint(self.engine.key, self.glasses.engine.key)

    def roughly(self, crops: Tensor) -> Tensor:
        """Without the optician."""
        return self.engine(resized(crops, SIZE))[0].softmax(1)

    def __call__(self, crops: Tensor) -> Tensor:
        """Crops (B, 3, S, S) in [0, 1] to the chance of each `Part`, (B, 11, 128, 128)."""
        return wear(self.roughly(crops), self.glasses(crops))

    def follow(self, crops: Tensor) -> Tensor:
        """For one face in successive frames. A frame that looks like both its neighbours gets their mean."""
        small = resized(crops, SIZE)
        change = resized(small[:, 1:2, 36:124, 20:108], 22).diff(dim=0).abs().amax((1, 2, 3)).tolist()
        between = [n for n in range(1, len(crops) - 1, 2) if max(change[n - 1 : n + 1]) < _UNCHANGED]
        parsed = [n for n in range(len(crops)) if n not in between]
        parts = crops.new_empty(len(crops), len(Part), SIZE, SIZE)
        rough = self.roughly(small[parsed])
        parts[parsed] = steady_maps(wear(rough, self._glasses_in(crops, parsed, rough)), jitter=0.3)
        for n in between:
            parts[n] = (parts[n - 1] + parts[n + 1]) / 2
        return parts

    def _glasses_in(self, crops: Tensor, frames: list[int], rough: Tensor) -> Tensor:
        """Most faces wear none. The first and last frames tell, unless the parser suspects some in between."""
        ends = self.glasses(crops[frames[:: max(1, len(frames) - 1)]])
        if len(frames) <= 2:
            return ends
        if not ends.any() and rough[1:-1, Part.LENS].sum((1, 2)).max() < _A_LENS:
            return ends[:1]
        return torch.cat([ends[:1], self.glasses(crops[frames[1:-1]]), ends[1:]])
