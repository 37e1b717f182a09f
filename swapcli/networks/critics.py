"""Face Transformer's discriminator: PatchGANs at full and half size. The compact presets use a narrow one."""

from collections.abc import Sequence
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm


def patch_gan(channels: int, widths: Sequence[int], strides: Sequence[int], norm: bool) -> nn.Sequential:
    layers: list[nn.Module] = [nn.Conv2d(channels, widths[0], 4, strides[0], 1), nn.LeakyReLU(0.2)]
    for (inputs, outputs), stride in zip(pairwise(widths), strides[1:], strict=True):
        convolution = spectral_norm(nn.Conv2d(inputs, outputs, 4, stride, 1, bias=not norm))
        layers += [convolution, nn.InstanceNorm2d(outputs) if norm else nn.Identity(), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(widths[-1], 1, 4, 1, 1))


class PatchCritic(nn.Module):
    def __init__(self, channels: int, compact: bool) -> None:
        super().__init__()
        if compact:
            self.scales = nn.ModuleList([patch_gan(channels, (16, 32, 64, 96), (2, 2, 2, 2), norm=False)])
        else:
            self.scales = nn.ModuleList(
                patch_gan(channels, (64, 128, 256, 512), (2, 2, 2, 1), norm=True) for _ in range(2)
            )

    def forward(self, x: Tensor) -> list[Tensor]:
        """A map of logits for each scale."""
        return [critic(F.avg_pool2d(x, 1 << scale)) for scale, critic in enumerate(self.scales)]
