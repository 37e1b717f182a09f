"""Traits: what tells people apart in a recogniser's feature maps.

An embedding is trained to spread people evenly, so it makes less of broad resemblance than a viewer does.
"""

import torch.nn.functional as F
from torch import Tensor, nn

TRAITS = 240  # at most


class Traits(nn.Module):
    mean: Tensor  # (D,) of the features
    axes: Tensor  # (D, T), the most telling first
    share: Tensor  # (T,): how much of each trait's variance lies between people

    def __init__(self, mean: Tensor, axes: Tensor, share: Tensor) -> None:
        super().__init__()
        self.mean, self.axes, self.share = map(nn.Buffer, (mean, axes, share))

    def forward(self, features: Tensor) -> Tensor:
        """(B, T), each of unit variance."""
        return (features.float() - self.mean) @ self.axes

    def likeness(self, first: Tensor, second: Tensor) -> Tensor:
        """(B,): a cosine, in which the surer traits count for more."""
        return F.cosine_similarity(first * self.share.sqrt(), second * self.share.sqrt())
