"""The optician finds glasses. At the parser's size, thin ones cannot be told from the bags under the eyes."""

import numpy as np
from torch import Tensor

from swapcli.networks.segmenter import Segmenter

SIZE = 256
BAND = np.s_[..., 72:168, 32:224]  # the part of a crop that it sees
SMALLEST = 1200  # pixels that any pair of glasses covers


class Optician(Segmenter):
    """RGB (B, 3, 96, 192) in [0, 1] to two logits (B, 2, 96, 192): of any part of glasses, and of their frame."""

    def __init__(self) -> None:
        super().__init__((16, 24, 40, 64, 96), 2, middle=(slice(24, 96), slice(44, 148)))


def worn(logits: Tensor) -> Tensor:
    """(B, 1, 1, 1): the logit that there are glasses at all."""
    return logits[:, 0].flatten(1).topk(SMALLEST, sorted=False).values.mean(1)[:, None, None, None]
