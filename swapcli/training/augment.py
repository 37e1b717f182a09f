"""What real footage does to a studio portrait. Pictures are RGB (H, W, 3), uint8."""

import cv2
import numpy as np
from numpy.random import Generator


def jitter(random: Generator, amount: float, squeeze: float = 0) -> np.ndarray:
    """A random matrix (2, 3) on crop coordinates: turned, scaled, shifted, and half of the time mirrored."""
    angle, scale = random.normal(0, amount, 2) * (1.2, 1.0)
    turn = np.exp(scale) * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = np.diag([random.choice((-1, 1)) * np.exp(random.normal(0, squeeze)), 1])
    return np.column_stack([stretch @ turn, random.normal(0, amount * 0.7, 2)])


def warp(image: np.ndarray, matrix: np.ndarray, size: int, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """Resample a square picture through any affine matrix on crop coordinates."""
    linear = matrix[:, :2] * (size / len(image))
    shift = (matrix[:, 2] + 1) * size / 2 - 0.5 - linear.sum(1) * (len(image) - 1) / 2
    return cv2.warpAffine(
        image, np.column_stack([linear, shift]), (size, size), None, interpolation, cv2.BORDER_REPLICATE
    )


def smooth_noise(random: Generator, size: int, cells: int, channels: int = 1) -> np.ndarray:
    coarse = random.standard_normal((cells, cells, channels), np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC).reshape(size, size, channels)


def _shade(random: Generator, size: int, cells: int) -> np.ndarray:
    """(size, size, 1) in [0, 1]: patches of shadow, with soft or hard edges."""
    return np.clip(smooth_noise(random, size, cells) * random.choice((1, 3, 10)), 0, 1)


def relight(image: np.ndarray, random: Generator, amount: float = 1) -> np.ndarray:
    """Another exposure and colour cast; sometimes a hard shadow, sometimes no colour."""
    gain = np.exp(amount * (random.normal(-0.1, 0.25) + random.normal(0, 0.08, 3)))
    curve = (np.arange(256)[:, None] / 255) ** np.exp(amount * random.normal(0.05, 0.25)) * gain
    haze = amount * random.uniform(0, 0.3) * (random.random() < 0.4)
    image = cv2.LUT(image, np.clip((curve * (1 - haze) + haze) * 255, 0, 255).astype(np.uint8)[None])
    if random.random() < 0.35 * amount:
        shade = _shade(random, len(image), 3)
        image = (image * (1 - shade * np.float32(random.uniform(0.2, 0.6)))).astype(np.uint8)
    if random.random() < 0.3:
        grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        colour = max(0.0, random.uniform(-0.2, 1))
        image = cv2.addWeighted(image, colour, grey, 1 - colour, 0)
    return image


def mislit(texture: np.ndarray, random: Generator) -> np.ndarray:
    """For a face's exposure in the atlas, float32 (3, H, W): sometimes stark, shadowed, stained or blurred."""
    size, exposure = texture.shape[-1], texture.transpose(1, 2, 0).copy()
    if random.random() < 0.2:
        exposure *= random.uniform(1.1, 1.7)
    if random.random() < 0.25:
        shade = _shade(random, size, int(random.integers(3, 9)))
        shade = shade[:, ::-1] / 2 + shade / 2 if random.random() < 0.5 else shade  # a hidden side is mirrored
        exposure += (shade - shade.mean()) * (random.normal(-0.2, 0.6) + random.normal(0, 0.12, 3))
    if random.random() < 0.25:
        exposure[:] = cv2.GaussianBlur(exposure, (0, 0), random.uniform(0.6, 2))
    return exposure.transpose(2, 0, 1)


def sheen(image: np.ndarray, random: Generator) -> np.ndarray:
    """Darker, with hard white highlights, as dark skin has in the sun. The labelled faces are nearly all pale."""
    grey = image.mean(2, dtype=np.float32)
    relief = (grey - cv2.GaussianBlur(grey, (0, 0), random.uniform(2, 9)))[..., None]
    dark = 255 * (image / 255) ** random.uniform(1.2, 2) * random.uniform(0.55, 0.9)
    glints = np.maximum(relief - random.uniform(2, 10), 0) * random.uniform(2, 7)
    return np.clip(dark + relief * random.uniform(0, 1) + glints, 0, 255).astype(np.uint8)


def degrade(image: np.ndarray, random: Generator, chance: float = 0.35) -> np.ndarray:
    """Low resolution, motion blur, noise and compression, each with the given chance."""
    size = len(image)
    if random.random() < chance:
        small = int(size * random.uniform(0.25, 0.8))
        image = cv2.resize(
            cv2.resize(image, (small, small), interpolation=cv2.INTER_AREA), (size, size), None, 0, 0, cv2.INTER_CUBIC
        )
    if random.random() < chance / 2:
        image = cv2.blur(image, random.permutation([1, int(random.choice((3, 5)))]).tolist())
    if random.random() < chance:
        noise = random.standard_normal((size, size, 1), np.float32) * np.float32(random.uniform(1, 7))
        image = np.clip(image + noise, 0, 255).astype(np.uint8)
    if random.random() < chance:
        encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(25, 90))])[1]
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return image
