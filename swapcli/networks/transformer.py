"""Face Transformer (Cui et al. 2023), and its compact preset. Pictures are RGB in [-1, 1]."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from swapcli.networks.parser import Part
from swapcli.networks.steering import BY_FEATURES, Steering
from swapcli.networks.vgg import Vgg19

TEMPERATURE = 0.01  # eq. 2 has none, and without one the transfer is a blur


@dataclass(frozen=True)
class Preset:
    size: int
    extractor: tuple[tuple[int, int], ...]  # width and stride of each convolution
    extractor_blocks: tuple[int, ...]  # width of each SPADE block after them
    values: tuple[int, int, int]  # widths of the source's features, coarse to fine
    widths: tuple[int, int, int]  # of the generator, coarse to fine
    blocks: tuple[int, int, int]  # residual blocks for each scale, in each of the three stages
    hidden: int  # of SPADE
    semantics: int = len(Part)
    outputs: int = 3
    stem: int = 1  # the finest scale is this much smaller than the picture
    # The paper's has VGG features, spectral norm, and SPADE in the generator. The compact one cannot afford them.
    light: bool = False

    def conv(self, inputs: int, outputs: int, stride: int = 1) -> nn.Module:
        kernel = 3 if stride < 3 else stride
        layer = nn.Conv2d(
            inputs, outputs, kernel, stride, int(stride < 3), padding_mode="zeros" if self.light else "reflect"
        )
        return layer if self.light else spectral_norm(layer)


PRESETS = {
    "paper": Preset(
        256,
        extractor=((64, 1), (128, 2), (256, 1), (512, 2), (512, 1)),
        extractor_blocks=(512, 512, 256),
        values=(256, 128, 64),
        widths=(64, 64, 64),
        blocks=(16, 8, 4),
        hidden=128,
    ),
    "compact": Preset(
        96,
        extractor=((32, 4), (48, 2)),
        extractor_blocks=(48,),
        values=(64, 32, 16),
        widths=(96, 48, 32),
        blocks=(2, 1, 0),
        hidden=16,
        semantics=6,
        outputs=6,
        stem=2,
        light=True,
    ),
}


class Spade(nn.Module):
    """Normalise each position across channels, then scale and shift it by the guide."""

    def __init__(self, channels: int, guide: int, hidden: int) -> None:
        super().__init__()
        self.modulation = nn.Sequential(
            nn.Conv2d(guide, hidden, 3, 1, 1), nn.ReLU(), nn.Conv2d(hidden, 2 * channels, 3, 1, 1)
        )

    def forward(self, x: Tensor, guide: Tensor) -> Tensor:
        scale, shift = self.modulation(F.avg_pool2d(guide, int(guide.shape[-1]) // int(x.shape[-1]))).chunk(2, 1)
        return F.layer_norm(x.permute(0, 2, 3, 1), [int(x.shape[1])]).permute(0, 3, 1, 2) * (1 + scale) + shift


class Block(nn.Module):
    """A residual block, under SPADE if it has a guide."""

    def __init__(self, preset: Preset, inputs: int, outputs: int, guide: int | None) -> None:
        super().__init__()
        self.convs = nn.ModuleList([preset.conv(inputs, outputs), preset.conv(outputs, outputs)])
        self.norms = nn.ModuleList(Spade(width, guide, preset.hidden) for width in (inputs, outputs) if guide)
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1, bias=False)

    def forward(self, x: Tensor, guide: Tensor) -> Tensor:
        branch = x
        for number, conv in enumerate(self.convs):
            branch = conv(F.leaky_relu(self.norms[number](branch, guide) if self.norms else branch, 0.2))
        return self.shortcut(x) + branch


class Extractor(nn.Module):
    """A picture or a semantic map to unit vectors on the token grid."""

    def __init__(self, preset: Preset, channels: int) -> None:
        super().__init__()
        self.stack, width = nn.Sequential(), channels
        for outputs, stride in preset.extractor:
            self.stack.extend([nn.LeakyReLU(0.2)] if self.stack else [])  # type: ignore[arg-type]
            self.stack.append(preset.conv(width, outputs, stride)).append(nn.InstanceNorm2d(outputs))
            width = outputs
        steps = pairwise((width, *preset.extractor_blocks))
        self.blocks = nn.ModuleList(Block(preset, i, o, None if preset.light else channels) for i, o in steps)

    def forward(self, image: Tensor) -> Tensor:
        x = self.stack(image)
        for block in self.blocks:
            x = block(x, image)
        return F.normalize(x)


class SelfAttention(nn.Module):
    """Eq. 1 on tokens (B, N, C), with the value term and the residual that the paper leaves unstated."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project, self.merge = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width, bias=False)
        self.log_sharpness = nn.Parameter(torch.full((heads, 1, 1), 10.0).log())

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.project(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind(0)
        query = F.normalize(query, dim=3) * self.log_sharpness.exp()
        mixed = F.scaled_dot_product_attention(query, F.normalize(key, dim=3), value, scale=1.0)
        return tokens + self.merge(mixed.transpose(1, 2).flatten(2))


def as_tokens(maps: Tensor) -> Tensor:
    return maps.flatten(2).transpose(1, 2)


def transfer(query: Tensor, key: Tensor, values: Sequence[Tensor], prior: Tensor | None = None) -> list[Tensor]:
    """fold(C · unfold(V)) at every scale, in one attention call (eq. 2). Query and key are unit tokens (B, N, C).

    A `prior` (N, N) is added to C's logits, which are then ten times as soft.
    """
    grid = int(values[0].shape[-1])
    patches = [F.pixel_unshuffle(value, int(value.shape[-1]) // grid) for value in values]
    widths, joined = [int(patch.shape[1]) for patch in patches], as_tokens(torch.cat(patches, 1)).contiguous()
    scale = (1 if prior is None else 0.1) / TEMPERATURE
    moved = F.scaled_dot_product_attention(query[:, None], key[:, None], joined[:, None], prior, scale=scale)
    maps = moved[:, 0].transpose(1, 2).unflatten(2, (grid, grid))
    parts = zip(maps.split(widths, 1), values, strict=True)
    return [F.pixel_shuffle(part, int(value.shape[-1]) // grid) for part, value in parts]


def nearness(grid: int) -> Tensor:
    """(N, N): logits for tokens to stay in place, which is about right for a source that is already posed."""
    places = torch.cartesian_prod(torch.arange(grid), torch.arange(grid)).float()
    return (-5 * torch.cdist(places, places).square()).clamp_min(-10)


class Exchange(nn.Module):
    """Each of the wanted scales receives all the others, and merges them with its own."""

    def __init__(self, widths: Sequence[int], wanted: Sequence[int], light: bool) -> None:
        super().__init__()
        self.wanted = wanted

        def route(start: int, end: int) -> nn.Module:
            if start == end:
                return nn.Identity()
            if start < end:  # 1 x 1 convolution and interpolation commute, and this order is cheaper
                up = nn.Upsample(scale_factor=2 ** (end - start), mode="bilinear" if light else "bicubic")
                return nn.Sequential(nn.Conv2d(widths[start], widths[end], 1), up, nn.ReLU())
            octaves = (
                nn.Sequential(nn.Conv2d(widths[n], widths[n - 1], 3, 2, 1), nn.ReLU()) for n in range(start, end, -1)
            )
            return nn.Sequential(*octaves)

        self.routes = nn.ModuleList(nn.ModuleList(route(start, end) for start in range(len(widths))) for end in wanted)
        kernel = 1 if light else 3
        self.merges = nn.ModuleList(
            nn.Conv2d(len(widths) * widths[n], widths[n], kernel, 1, kernel // 2) for n in wanted
        )

    def forward(self, scales: Sequence[Tensor]) -> list[Tensor]:
        return [
            F.relu(merge(torch.cat([route(x) for route, x in zip(routes, scales, strict=True)], 1)))  # type: ignore[call-overload]
            for routes, merge in zip(self.routes, self.merges, strict=True)
        ]


class Stage(nn.Module):
    """Add one finer scale, inject the moved and the background features there, exchange, and refine every scale."""

    def __init__(self, preset: Preset, scale: int) -> None:
        super().__init__()
        widths, width = preset.widths[: scale + 1], preset.widths[scale]
        before = widths[-2] if scale else preset.extractor_blocks[-1]
        kernel = 1 if preset.light else 3
        up = nn.Upsample(scale_factor=2 if scale else 1, mode="bilinear")
        grow = [nn.Conv2d(before, width, 1), up] if preset.light else [up, nn.Conv2d(before, width, 3, 1, 1)]
        self.grow = nn.Sequential(*grow, nn.ReLU())
        self.inject = nn.Conv2d(width + 2 * preset.values[scale], width, kernel, 1, kernel // 2)
        self.exchange = Exchange(widths, range(len(widths)), preset.light) if scale and preset.blocks[scale] else None
        guide = None if preset.light else preset.semantics
        refined = widths if preset.blocks[scale] else ()
        self.blocks = nn.ModuleList(
            nn.ModuleList(Block(preset, w, w, guide) for _ in range(preset.blocks[scale])) for w in refined
        )
        self.tails = nn.ModuleList(nn.Conv2d(w, w, kernel, 1, kernel // 2) for w in refined)

    def forward(
        self, scales: list[Tensor], below: Tensor, moved: Tensor, background: Tensor, guide: Tensor
    ) -> list[Tensor]:
        x = self.grow(below)
        scales = [*scales, x + self.inject(torch.cat([x, moved, background], 1))]
        mixed = self.exchange(scales) if self.exchange else list(scales)
        for number, (blocks, tail) in enumerate(zip(self.blocks, self.tails, strict=True)):
            for block in blocks:  # type: ignore[attr-defined]
                mixed[number] = block(mixed[number], guide)
            scales[number] = scales[number] + tail(mixed[number])
        return scales


class Pyramid(nn.Module):
    """The compact preset's stand-in for VGG: learnt features at three scales, coarse to fine."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        steps = pairwise((channels, *widths[::-1]))
        self.levels = nn.ModuleList(nn.Conv2d(inputs, outputs, 4, 2, 1) for inputs, outputs in steps)

    def forward(self, x: Tensor) -> list[Tensor]:
        return [x := F.leaky_relu(level(x), 0.2) for level in self.levels][::-1]


class FaceTransformer(nn.Module):
    def __init__(self, preset: Preset) -> None:
        super().__init__()
        self.preset = preset
        width = preset.extractor_blocks[-1]
        # The compact preset's pictures carry the semantic map too, and with it each point's place on the face.
        channels = 3 + preset.semantics * preset.light
        self.image_extractor = Extractor(preset, channels)
        self.attend_query, self.attend_key = (SelfAttention(width, 1 if preset.light else 4) for _ in range(2))
        self.values: Callable[[Tensor], list[Tensor]]
        self.prior: Tensor | None
        self.register_buffer("prior", nearness(preset.size // 8) if preset.light else None, persistent=False)
        if preset.light:
            self.values, self.background = Pyramid(3, preset.values), Pyramid(channels, preset.values)
            self.steering = Steering(BY_FEATURES, preset.values[1])
        else:
            self.values = Vgg19(("relu3_1", "relu2_1", "relu1_1"))
            self.semantic_extractor = Extractor(preset, preset.semantics)
            self.semantic_start = Extractor(preset, preset.semantics)
        self.stages = nn.ModuleList(Stage(preset, scale) for scale in range(3))
        self.gather = Exchange(preset.widths, [2], preset.light)
        last = 32
        self.tail = nn.Sequential(
            nn.Conv2d(preset.widths[2], last, 3, 1, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(last, preset.outputs * preset.stem**2, 1),
            nn.PixelShuffle(preset.stem),
            nn.Identity() if preset.light else nn.Tanh(),
        )

    def match(self, source: Tensor, target: Tensor, semantics: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Q of the target as a map; then Q_M and K_M as unit tokens, whose products are C's logits."""
        if self.preset.light:
            source, target = torch.cat([source, semantics], 1), torch.cat([target, semantics], 1)
        query, key = self.image_extractor(target), self.image_extractor(source)
        tokens = self.attend_query(as_tokens(query)), self.attend_key(as_tokens(key))
        return query, F.normalize(tokens[0], dim=2), F.normalize(tokens[1], dim=2)

    def transfer(self, query: Tensor, key: Tensor, values: Sequence[Tensor]) -> list[Tensor]:
        return transfer(query, key, values, self.prior)

    def forward(
        self, source: Tensor, target: Tensor, background: Tensor, semantics: Tensor, steering: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """From both inner faces and the target's background and semantic map: the output, and Q for a loss."""
        features, query, key = self.match(source, target, semantics)
        moved = self.transfer(query, key, self.values(source))
        if self.preset.light:
            below, around = features, self.background(torch.cat([background, semantics], 1))
            around[1] = around[1] + self.steering(steering, semantics, int(around[1].shape[-1]))
        else:
            below, around = self.semantic_start(semantics), self.values(background)
        scales: list[Tensor] = []
        for stage, moved_here, around_here in zip(self.stages, moved, around, strict=True):
            scales = stage(scales, below, moved_here, around_here, semantics)
            below = scales[-1]
        return self.tail(self.gather(scales)[0]), features
