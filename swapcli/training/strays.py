"""Thin things to lay over training faces: loose hairs, wire frames and lettering. Layers are as in `occluders`."""

import string

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from swapcli.training.augment import smooth_noise, warp
from swapcli.training.occluders import SIZE, Layer, glasses

_FINE = 2 * SIZE  # a hair is thinner than a pixel
_POINTS = 24  # along a hair


def _layer(colour: np.ndarray, opacity: np.ndarray) -> Layer:
    mask = cv2.resize(opacity, (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    return np.broadcast_to(np.clip(colour, 0, 255).astype(np.uint8), (SIZE, SIZE, 3)).copy(), mask


def loose_hairs(hair: np.ndarray, random: Generator) -> Layer:
    """Wisps that fall from the hairline or blow in from the side, mostly in the colour of the person's `hair`."""
    opacity = np.zeros((_FINE, _FINE), np.uint8)
    for _ in range(random.integers(1, 7)):
        around = random.normal(0, 0.8)  # from the top of the head
        root = np.array([0.5 + 0.27 * np.sin(around), 0.5 - 0.32 * np.cos(around)]) + random.normal(0, 0.04, 2)
        heading = random.normal(-0.6 * around, 0.35) + np.cumsum(
            random.normal(0, 0.04) + random.normal(0, random.uniform(0, 0.16), _POINTS)
        )
        length, apart = random.uniform(0.2, 0.9), random.uniform(0, 1) ** 2
        for _ in range(random.choice((1, 1, 2, 3, 6, 12))):
            own = heading + apart * (random.normal(0, 0.15) + np.cumsum(random.normal(0, 0.05, _POINTS)))
            steps = np.column_stack([np.sin(own), np.cos(own)]) * length * random.uniform(0.6, 1) / _POINTS
            path = ((root + random.normal(0, 0.004 + 0.02 * apart, 2) + steps.cumsum(0)) * _FINE * 8).astype(np.int32)
            width, level = random.choice((1, 1, 1, 2, 3, 5, 8)), random.uniform(110, 255)
            for point in range(_POINTS - 1, 0, -1):
                left = min(1, 2.5 * (1 - point / _POINTS))  # it thins towards its tip
                thickness = max(1, round(width * left))
                cv2.line(opacity, path[point], path[point - 1], level * left**0.5, thickness, cv2.LINE_AA, 3)
    if random.random() < 0.35:
        hair = np.array((1, 0.75, 0.55)) * random.uniform(15, 130)
    shine = np.exp(smooth_noise(random, SIZE, 10) * 0.25 + random.normal(0, 0.25))
    return _layer(hair * shine, opacity)


def wire_frames(mesh: np.ndarray, random: Generator) -> Layer:
    """Glasses that glint and fade along their rims, and have slipped a little."""
    colour, mask = glasses(mesh + random.normal(0, (2, 4, 0)), random)[0]
    mask = cv2.resize(cv2.erode(cv2.resize(mask, (_FINE, _FINE)), np.ones((3, 3), np.uint8)), (SIZE, SIZE))
    glints = np.maximum(smooth_noise(random, SIZE, 50) - 0.6, 0) * random.uniform(0, 200)
    shown = np.clip(random.uniform(0.6, 1.3) + 0.3 * smooth_noise(random, SIZE, 16)[..., 0], 0, 1)
    return _layer(colour + glints, (mask * shown).astype(np.uint8))


def lettering(random: Generator) -> Layer:
    """A watermark or a caption: words, and sometimes a line or a ring."""
    canvas = Image.new("L", (_FINE, _FINE))
    draw, height = ImageDraw.Draw(canvas), float(np.exp(random.uniform(2.8, 4.5)))
    letters = list(string.ascii_uppercase if random.random() < 0.3 else string.ascii_lowercase * 2 + "0123456789. ")
    font, bold = ImageFont.load_default(height), random.choice((0, 0, 0.02, 0.05)) * height
    for _ in range(random.choice((1, 1, 2))):
        words = "".join(random.choice(letters, random.integers(4, 18)))
        x, y = random.uniform(0.2, 0.8, 2) * _FINE
        draw.text((x, y), words, 255, font, "mm", stroke_width=bold)
    width = int(random.integers(1, 6))
    if random.random() < 0.2:
        draw.line((random.uniform(-0.2, 1.2, 4) * _FINE).tolist(), 255, width)
    if random.random() < 0.1:
        draw.circle((random.uniform(0.2, 0.8, 2) * _FINE).tolist(), random.uniform(15, 120), None, 255, width)
    angle = random.normal(0, random.choice((0.1, 0.1, 0.7)))
    slanted = np.array([[np.cos(angle), random.normal(0, 0.1) - np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0]])
    opacity = warp(np.asarray(canvas), slanted, _FINE) * np.float32(random.choice((random.uniform(0.15, 0.6), 0.95)))
    ink = random.choice((255, 255, 255, 200, 0)) if random.random() < 0.85 else random.uniform(0, 255, 3)
    return _layer(np.asarray(ink), opacity.astype(np.uint8))
