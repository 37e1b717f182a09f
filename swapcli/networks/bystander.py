"""The bystander: a second recogniser, in ConvNeXt's layout (Liu et al. 2022). Its mistakes are not the witness's."""

import torch
from torch import Tensor, nn

EMBEDDING = 512


class Reordered(nn.Module):
    def __init__(self, *axes: int) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(self.axes)


class Placed(nn.Module):
    """A bias for each place. Faces are aligned, so the place says which feature to expect."""

    def __init__(self, side: int, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(1, side * side, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.bias.view(x.shape[1:])


def _on_maps(convolution: nn.Module) -> tuple[nn.Module, ...]:
    """Everywhere else, channels come last."""
    return Reordered(0, 3, 1, 2), convolution, Reordered(0, 2, 3, 1)


def _norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, elementwise_affine=False)


class Mixer(nn.Module):
    """A residual block that mixes places, then channels."""

    def __init__(self, side: int, width: int, reach: int, placed: bool = False) -> None:
        super().__init__()
        self.path = nn.Sequential(
            *_on_maps(nn.Conv2d(width, width, reach, 1, reach // 2, groups=width)),
            Placed(side, width) if placed else nn.Identity(),
            _norm(width),
            nn.Linear(width, 6 * width),
            nn.SiLU(),
            nn.Linear(6 * width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.path(x)


def _halving(inputs: int, outputs: int) -> tuple[nn.Module, ...]:
    return _norm(inputs), *_on_maps(nn.Conv2d(inputs, outputs, 2, 2))


class Bystander(nn.Module):
    """Takes ArcFace crops (B, 3, 112, 112) in [-1, 1]. Each of its `blocks` has a lesson of its own."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential(
            nn.Sequential(nn.Conv2d(3, 32, 4, 4), Reordered(0, 2, 3, 1), _norm(32), nn.Linear(32, 32)),
            *(Mixer(28, 32, 3) for _ in range(3)),
            nn.Sequential(*_halving(32, 64)),
            *(Mixer(14, 64, 5) for _ in range(2)),
            nn.Sequential(*(Mixer(14, 64, 3, placed=True) for _ in range(3)), *_halving(64, 100)),
            *(Mixer(7, 100, 7) for _ in range(7)),
            nn.Sequential(Mixer(7, 100, 7), Mixer(7, 100, 5, placed=True), *_halving(100, 192)),
            *(Mixer(3, 192, 5) for _ in range(2)),
            nn.Sequential(*_on_maps(nn.AvgPool2d(3)), nn.Flatten(), _norm(192), nn.Linear(192, EMBEDDING)),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.blocks(x)
