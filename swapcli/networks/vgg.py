"""VGG-19's activations by their usual names."""

from collections.abc import Sequence

from torch import Tensor, nn

_DEPTHS = (2, 2, 4, 4, 4)
_NAMES = [
    name
    for block, depth in enumerate(_DEPTHS, 1)
    for name in (*(f"{kind}{block}_{n}" for n in range(1, depth + 1) for kind in ("conv", "relu")), f"pool{block}")
]


def imagenet_input(image: Tensor) -> Tensor:
    """From RGB in [-1, 1]."""
    mean, deviation = image.new_tensor([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)])[..., None, None]
    return ((image + 1) / 2 - mean) / deviation


class Vgg19(nn.Module):
    """Frozen, and untrained until its owner loads weights into `features`."""

    def __init__(self, layers: Sequence[str]) -> None:
        from torchvision.models.vgg import cfgs, make_layers

        super().__init__()
        self.wanted = [_NAMES.index(layer) for layer in layers]
        self.features = make_layers(cfgs["E"])[: max(self.wanted) + 1].requires_grad_(False)
        for layer in self.features:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, image: Tensor) -> list[Tensor]:
        x = imagenet_input(image)
        activations = [x := layer(x) for layer in self.features]
        return [activations[index] for index in self.wanted]
