"""A small U-Net that says what each pixel of an aligned crop shows."""

from enum import IntEnum

from swapcli.networks.segmenter import Segmenter

SIZE = 128


class Part(IntEnum):
    BACKGROUND = 0
    SKIN = 1
    NOSE = 2
    LENS = 3  # the face behind clear glasses
    EYE = 4
    BROW = 5
    MOUTH = 6
    LIPS = 7
    HAIR = 8
    BODY = 9  # ears and neck
    COVER = 10  # frames, dark glasses, hats, hands, objects


FACE = slice(Part.SKIN, Part.LIPS + 1)


class Parser(Segmenter):
    """RGB (B, 3, 128, 128) in [0, 1] to a logit for each `Part` (B, 11, 128, 128)."""

    def __init__(self) -> None:
        super().__init__((16, 32, 64, 96, 128), len(Part), middle=(slice(48, 112), slice(36, 92)))
