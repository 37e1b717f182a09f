"""In video, what changes slowly is worked out on key frames and glides between them, which is cheaper and steadier."""

import math

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.relay import Step
from swapcli.resample import stretched


def key_frames(targets: Crops, apart: int) -> Crops:
    """Evenly spaced up to the last frame. The frame before these, if there is one, was a key. Every still is one."""
    if not targets.relay:
        return targets
    before, last = int(targets.relay.follows), len(targets) - 1
    return targets[torch.linspace(-before, last, math.ceil((last + before) / apart) + 1).round().long()[before:]]


def glided(keys: Tensor, targets: Crops, step: Step) -> Tensor:
    """A row for each target, from one for each of its `key_frames`."""
    if not targets.relay:
        return keys
    targets.relay.give(step, keys[-1:])
    if (earlier := targets.relay.take(step)) is None:
        return stretched(keys, len(targets))
    return stretched(torch.cat([earlier, keys]), len(targets) + 1)[1:]
