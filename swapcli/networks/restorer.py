"""The restorer: from one photo of a person in the atlas, how they look in their other photos."""

from torch import Tensor

from swapcli.networks.residual import Eraser

SIZE = 128


class Restorer(Eraser):
    def __init__(self) -> None:
        super().__init__(6, SIZE, (32, 64, 96, 128))

    def forward(self, texture: Tensor) -> Tensor:
        """The change that takes a texture (B, 3, 128, 128) there. Each pixel also sees its mirror image."""
        erased, added = self.erased_and_added(texture, texture.flip(3))
        return added - erased.sigmoid() * texture
