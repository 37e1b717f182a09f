"""What each pixel of an aligned crop shows."""

import numpy as np
import torch
from torch import Tensor

from swapcli.faces.glasses import Glasses, wear
from swapcli.faces.steady import steady_maps
from swapcli.files import fingerprint
from swapcli.networks.parser import SIZE, Parser, Part
from swapcli.relay import Relay
from swapcli.resample import resized
from swapcli.runtime import Engine
from swapcli.weights.store import open_weights, shipped

_UNCHANGED = 0.08  # in brightness, anywhere on the face
_APART = 5  # frames that are parsed, at most
_A_LENS = 100  # pixels


def _unlike(looks: Tensor) -> list[int]:
    """The first frame, the last, and so many between that each of the others looks like those on both sides of it."""
    alike = ((looks[:, None] - looks).abs().amax((2, 3, 4)) < _UNCHANGED).cpu().numpy()
    keys = [0]
    while (start := keys[-1]) < len(looks) - 1:
        ends = range(start + 1, min(start + _APART + 1, len(looks)))
        keys.append(max(end for end in ends if alike[start + 1 : end, [start, end]].all()))
    return keys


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

    def follow(self, crops: Tensor, relay: Relay) -> Tensor:
        """For one face in successive frames. Across a few that look alike, the parts glide."""
        small = resized(crops, SIZE)
        looks = resized(small[:, 1:2, 36:124, 20:108], 22)
        earlier_look, earlier_parts = relay.take("parts") or (looks[:0], crops.new_empty(0, len(Part), SIZE, SIZE))
        keys, before = _unlike(torch.cat([earlier_look, looks])), len(earlier_look)
        parsed = [key - before for key in keys[before:]]
        rough = self.roughly(small[parsed])
        known = torch.cat([earlier_parts, wear(rough, self._glasses_in(crops, parsed, rough))])
        known = steady_maps(known, jitter=0.3)
        known[:before] = earlier_parts  # as they were shown
        relay.give("parts", (looks[-1:], known[-1:]))
        shares = [np.interp(range(before, before + len(crops)), keys, row) for row in np.eye(len(keys))]
        return torch.tensordot(known.new_tensor(np.transpose(shares)), known, 1)

    def _glasses_in(self, crops: Tensor, frames: list[int], rough: Tensor) -> Tensor:
        """Most faces wear none. The first and last frames tell, unless the parser suspects some in between."""
        ends = self.glasses(crops[frames[:: max(1, len(frames) - 1)]])
        if len(frames) <= 2:
            return ends
        if not ends.any() and rough[1:-1, Part.LENS].sum((1, 2)).max() < _A_LENS:
            return ends[:1]
        return torch.cat([ends[:1], self.glasses(crops[frames[1:-1]]), ends[1:]])
