"""FaceSwapper (Li et al. 2024) as its authors released it, and its compact preset.

Attribute names follow the released checkpoint, so that it loads as it is. Pictures are RGB in [-1, 1].
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.networks.steering import BY_EMBEDDING, Steering

Norm = Callable[[int], nn.Module]
instance_norm: Norm = partial(nn.InstanceNorm2d, affine=True)
activate = nn.LeakyReLU(0.2)
MAP_SIZES = (14, 7)  # of the feature maps that training reads from a recogniser


def resize(x: Tensor, size: int) -> Tensor:
    return F.interpolate(x, (size, size), mode="bilinear", align_corners=True)


class EncoderBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, halve: bool, norm: Norm = nn.Identity) -> None:
        super().__init__()
        self.pool = nn.AvgPool2d(2) if halve else nn.Identity()
        self.norm1, self.conv1 = norm(inputs), nn.Conv2d(inputs, inputs, 3, padding=1)
        self.norm2, self.conv2 = norm(inputs), nn.Conv2d(inputs, outputs, 3, padding=1)
        self.conv1x1 = nn.Conv2d(inputs, outputs, 1, bias=False) if inputs != outputs else nn.Identity()

    @property
    def paths(self) -> tuple[nn.Sequential, nn.Sequential]:
        """The shortcut and the branch."""
        branch = nn.Sequential(self.norm1, activate, self.conv1, self.pool, self.norm2, activate, self.conv2)
        return nn.Sequential(self.pool, self.conv1x1), branch

    def forward(self, x: Tensor) -> Tensor:
        shortcut, branch = self.paths
        return (shortcut(x) + branch(x)) / math.sqrt(2)


@dataclass(frozen=True)
class EncoderShape:
    size: int  # of the input
    widths: tuple[int, ...]  # of the stem, then of each block
    halves: tuple[bool, ...]  # for each block
    stem_stride: int = 1

    def layers(self, channels: int, norm: Norm) -> list[nn.Module]:
        stem = nn.Conv2d(channels, self.widths[0], self.stem_stride + 2, self.stem_stride, 1)
        steps = zip(pairwise(self.widths), self.halves, strict=True)
        return [stem, *(EncoderBlock(inputs, outputs, halve, norm) for (inputs, outputs), halve in steps)]

    @property
    def final_size(self) -> int:
        return self.size // self.stem_stride >> sum(self.halves)


class IdentityEncoder(nn.Module):
    """A picture to one vector. With six channels in and one number out it is the discriminator."""

    def __init__(
        self, shape: EncoderShape, code: int, channels: int = 3, norm: Norm = nn.Identity, spread: int | None = None
    ) -> None:
        """`spread` makes the last convolution depthwise, over that many channels: far fewer weights to overfit."""
        super().__init__()
        width = spread or shape.widths[-1]
        widen = [norm(shape.widths[-1]), nn.Conv2d(shape.widths[-1], width, 1), norm(width)] if spread else []
        whole = nn.Conv2d(width, width, shape.final_size, groups=spread or 1)
        last = norm(width) if spread else nn.LeakyReLU(0.2)
        self.model = nn.Sequential(*shape.layers(channels, norm), *widen, nn.LeakyReLU(0.2), whole, last)
        self.final_layer = nn.Sequential(nn.Linear(width, code))

    def forward(self, image: Tensor) -> Tensor:
        return self.final_layer(self.model(image).flatten(1))


class WithMaps(nn.Module):
    """An identity encoder that also returns its last block's output at each of `MAP_SIZES`."""

    def __init__(self, encoder: IdentityEncoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = {}
        for layer in self.encoder.model:
            x = layer(x)
            if isinstance(layer, EncoderBlock):
                maps[int(x.shape[-1])] = x
        return [self.encoder.final_layer(x.flatten(1)), *(maps[size] for size in MAP_SIZES)]


class AttributeEncoder(nn.Module):
    def __init__(self, shape: EncoderShape, channels: int, norm: Norm) -> None:
        super().__init__()
        self.model = nn.ModuleList(shape.layers(channels, norm))

    def forward(self, x: Tensor, added: Tensor | None = None) -> dict[int, Tensor]:
        """The last feature map of each size. `added` joins the output of the first block."""
        features = {}
        for number, layer in enumerate(self.model):
            x = layer(x) + added if number == 1 and added is not None else layer(x)
            features[int(x.shape[-1])] = x
        return features


class Denormalisation(nn.Module):
    """Semantic-guided denormalisation, eq. 1-4: restyle the face region by the identity, then by the landmarks."""

    def __init__(self, channels: int, code: int, guide: int, kernel: int) -> None:
        super().__init__()
        self.fc = nn.Linear(code, 2 * channels)
        self.conv_weight = nn.Conv2d(guide, channels, kernel, padding=kernel // 2)
        self.conv_bias = nn.Conv2d(guide, channels, kernel, padding=kernel // 2)

    def forward(self, x: Tensor, code: Tensor, face: Tensor, landmarks: Tensor) -> Tensor:
        """x is (B, C, H, W); face is (B, 1, H, W) in [0, 1]; landmarks is their picture at the same size."""
        scale, shift = self.fc(code)[..., None, None].chunk(2, 1)
        styled = torch.addcmul(shift, 1 + scale, F.instance_norm(face * x))
        placed = torch.addcmul(self.conv_bias(landmarks), 1 + self.conv_weight(landmarks), styled)
        return x + face * (placed - x)


Guides = dict[int, tuple[Tensor, Tensor]]  # by size: the face mask and the landmark picture


class DecoderBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, double: bool, norm: Norm) -> None:
        super().__init__()
        self.up = nn.Upsample(scale_factor=2) if double else nn.Identity()
        self.norm1, self.conv1 = norm(inputs), nn.Conv2d(inputs, outputs, 3, padding=1)
        self.norm2, self.conv2 = norm(outputs), nn.Conv2d(outputs, outputs, 3, padding=1)

    def forward(self, x: Tensor, code: Tensor, guides: Guides) -> Tensor:
        x = self.conv1(self.up(activate(self.norm1(x, code, *guides[int(x.shape[-1])]))))
        return self.conv2(activate(self.norm2(x, code, *guides[int(x.shape[-1])])))


@dataclass(frozen=True)
class Preset:
    attributes: EncoderShape
    decoder: tuple[int, ...]  # each block's width; the last ones double the size
    skips: tuple[int, ...]  # the sizes at which attribute features join
    code: int
    channels: int = 3  # of the attribute encoder's input
    guide: int = 3  # channels of the landmark picture
    outputs: int = 3
    # The compact preset's target has its face hidden already, and its landmark picture is dense.
    dense: bool = False

    @property
    def sizes(self) -> list[int]:
        """Of the decoder's maps, coarse to fine."""
        return [self.attributes.final_size << n for n in range(sum(self.attributes.halves) + 1)]


class Decoder(nn.Module):
    def __init__(self, preset: Preset) -> None:
        super().__init__()
        self.preset = preset
        norm = partial(Denormalisation, code=preset.code, guide=preset.guide, kernel=1 if preset.dense else 3)
        steady = len(preset.decoder) - len(preset.sizes) + 1
        steps = enumerate(pairwise((preset.attributes.widths[-1], *preset.decoder)))
        self.model = nn.ModuleList(DecoderBlock(i, o, n >= steady, norm) for n, (i, o) in steps)
        width_at = dict(zip(preset.sizes[::-1], preset.decoder[::-1], strict=False))
        self.skip_connects = nn.ModuleList(nn.Sequential(nn.Conv2d(width_at[s], width_at[s], 1)) for s in preset.skips)
        last, stride = preset.decoder[-1], preset.attributes.stem_stride
        self.to_rgb = nn.Sequential(
            nn.Identity() if preset.dense else instance_norm(last),
            nn.LeakyReLU(0.2),
            nn.Conv2d(last, preset.outputs * stride**2, 1),
            nn.PixelShuffle(stride),
        )

    def forward(self, features: dict[int, Tensor], code: Tensor, face: Tensor, landmarks: Tensor) -> list[Tensor]:
        """Every block's output, and last the picture."""
        guides: Guides = {}
        mask = face
        for size in self.preset.sizes:
            if self.preset.dense:
                pool = int(face.shape[-1]) // size
                guides[size] = F.avg_pool2d(face, pool), F.avg_pool2d(landmarks, pool)
            else:  # the release makes each mask from the next smaller one
                mask = resize(mask, size)
                guides[size] = mask, resize(landmarks, size)
        x, levels = features[self.preset.sizes[0]], []
        for block in self.model:
            x = block(x, code, guides)
            if (size := int(x.shape[-1])) in self.preset.skips:
                passed = features[size] if self.preset.dense else (1 - guides[size][0]) * features[size]
                x = x + self.skip_connects[self.preset.skips.index(size)](passed)
            levels.append(x)
        return [*levels, self.to_rgb(x)]


PAPER_ENCODER = EncoderShape(256, (64, 128, 256, 512, 512, 512, 512), (True,) * 6)
COMPACT_ENCODER = EncoderShape(
    112, (24, 48, 96, 96, 96, 160, 160, 160, 160), (True, True, False, False, True, False, False, False), stem_stride=2
)
EMBEDDING = 128
FEATURES = 512  # from which the compact encoder makes its embedding
COMPACT_CODE = (EMBEDDING, 80, 192, 3)  # the encoder's embedding; the face model's shape and texture; skin tone

PRESETS = {
    "paper": Preset(
        EncoderShape(256, (64, 128, 256, 512, 512, 512, 512, 512), (True,) * 5 + (False,) * 2),
        decoder=(512, 512, 512, 512, 256, 128, 64),
        skips=(32, 64, 128),
        code=512,
    ),
    "compact": Preset(
        EncoderShape(96, (32, 48, 64, 96), (True,) * 3, stem_stride=2),
        decoder=(96, 64, 48, 32),
        skips=(12, 24, 48),
        code=sum(COMPACT_CODE),
        channels=6,
        guide=6,
        outputs=6,
        dense=True,
    ),
}


def compact_encoder() -> IdentityEncoder:
    return IdentityEncoder(COMPACT_ENCODER, EMBEDDING, norm=nn.BatchNorm2d, spread=FEATURES)


class FaceSwapper(nn.Module):
    """The compact preset has no `id_encoder` of its own: its code comes from the shipped encoder and face model."""

    def __init__(self, preset: Preset) -> None:
        super().__init__()
        self.steered = preset.sizes[-2]
        if preset.dense:
            self.steering = Steering(BY_EMBEDDING, preset.attributes.widths[1])
        else:
            self.id_encoder = IdentityEncoder(PAPER_ENCODER, preset.code)
        self.attr_encoder = AttributeEncoder(
            preset.attributes, preset.channels, nn.Identity if preset.dense else instance_norm
        )
        self.org_decoder = Decoder(preset)

    def forward(
        self, code: Tensor, target: Tensor, face: Tensor, landmarks: Tensor, steering: Tensor | None = None
    ) -> Tensor:
        added = None if steering is None else self.steering(steering, landmarks, self.steered)
        return self.org_decoder(self.attr_encoder(target, added), code, face, landmarks)[-1]


def discriminator() -> IdentityEncoder:
    """Takes a picture and its landmark picture, joined along the channels."""
    return IdentityEncoder(PAPER_ENCODER, 1, channels=6)
