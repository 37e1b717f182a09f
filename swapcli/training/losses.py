"""Loss terms that several recipes use."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def critic_loss(real: Sequence[Tensor], fake: Sequence[Tensor]) -> Tensor:
    """The log loss, averaged over scales."""
    return torch.stack([F.softplus(-r).mean() + F.softplus(f).mean() for r, f in zip(real, fake, strict=True)]).mean()


def adversarial_loss(fake: Sequence[Tensor]) -> Tensor:
    """Its non-saturating counterpart for the generator."""
    return torch.stack([F.softplus(-logits).mean() for logits in fake]).mean()


def contextual_loss(swap: Tensor, source: Tensor, bandwidth: float = 0.1) -> Tensor:
    """-log CX (Mechrez et al. 2018) between feature maps: each of the swap's should have a twin in the source."""
    centre = source.mean((2, 3), keepdim=True)
    x, y = (F.normalize((maps - centre).flatten(2).float()) for maps in (swap, source))
    distance = (1 - x.mT @ y).float().clamp_min(0)
    relative = distance / (distance.amin(2, keepdim=True) + 1e-3)
    return -((1 - relative) / bandwidth).softmax(2).amax(2).mean(1).log().mean()
