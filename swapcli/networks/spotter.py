"""The spotter finds what lies on a face and is too thin for the parser: loose hairs, wire frames and lettering."""

import numpy as np

from swapcli.networks.segmenter import Segmenter

SIZE = 256
WINDOW = np.s_[..., 40:248, 32:224]  # the part of a crop that it sees


class Spotter(Segmenter):
    """RGB (B, 3, 208, 192) in [0, 1] to the logit of a stray mark (B, 1, 208, 192)."""

    def __init__(self) -> None:
        super().__init__((20, 32, 56, 80), 1, middle=(slice(56, 184), slice(40, 152)))
