"""What a swap gets wrong, and the marks that are a person's own. Each is an exposure (3, S, S) in the atlas."""

import cv2
import numpy as np
from numpy.random import Generator

from swapcli.training.augment import smooth_noise

_BLOTCHES = {6: 0.2, 11: 0.2, 20: 0.15}  # cells across the atlas, and the greatest spread in exposure


def _tinted(noise: np.ndarray, random: Generator) -> np.ndarray:
    """From four channels: a brightness, and a little colour."""
    return noise[..., :1] + noise[..., 1:] * random.uniform(0, 0.35)


def faults(own: np.ndarray, stray: np.ndarray, random: Generator) -> np.ndarray:
    """For a face with its `own` texture: too stark, blotchy, off in tone, or with `stray` light and lines."""
    size = own.shape[-1]

    def sometimes(chance: float) -> np.ndarray:
        """A weight: everywhere, or in patches."""
        patches = np.clip(smooth_noise(random, size, 4) + random.uniform(0, 2), 0, 1)
        return patches * random.uniform(0.2, 1) * (random.random() < chance)

    blotches = np.zeros((size, size, 3))
    for cells, most in _BLOTCHES.items():
        blotches += _tinted(smooth_noise(random, size, cells, 4), random) * most * random.random()
    blotches = blotches + blotches[:, ::-1] * random.random()  # a source's hidden side is mirrored
    tone = _tinted(random.normal(0, 0.2, 4) + 0.12 * smooth_noise(random, size, 3, 4), random)
    made = stray.transpose(1, 2, 0) * sometimes(0.35) + 0.6 * own.transpose(1, 2, 0) * sometimes(0.25)
    made += blotches * sometimes(0.6) + tone * random.random() * (random.random() < 0.6)
    tint = (random.normal(0, 0.2, 3) + 0.07 * smooth_noise(random, size, 5, 3)) * sometimes(0.5)
    return (made + tint - tint.mean(2, keepdims=True)).transpose(2, 0, 1)


def edge_light(size: int, random: Generator) -> np.ndarray:
    """From another room, to be laid along the outline."""
    light = _tinted(random.normal(0, 0.7, 4) + 0.4 * smooth_noise(random, size, 5, 4), random) - 0.2
    return (light * (random.random() < 0.35)).astype(np.float32).transpose(2, 0, 1)


def marks(size: int, random: Generator, chance: float) -> np.ndarray:
    """Moles, scars and tattoos."""
    drawn = np.zeros((size, size, 3), np.float32)
    for _ in range(random.integers(1, 6) * (random.random() < chance)):
        strokes = random.normal(0, size * random.choice((0, 0.02, 0.05)), (random.integers(2, 7), 2))
        line = (random.uniform(0.1, 0.9, 2) * size + strokes.cumsum(0)).astype(np.int32)
        ink = random.uniform(-2, 0.4) * (1 + random.normal(0, 0.2, 3))
        cv2.polylines(drawn, [line], False, ink.tolist(), int(random.integers(1, 6)))
    return cv2.GaussianBlur(drawn, (0, 0), random.uniform(0.4, 1)).transpose(2, 0, 1)
