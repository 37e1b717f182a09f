"""What looks like an occluder and is still the face: whiskers, and a hat's shadow. Few labelled faces have either.

Pictures are 256 px crops, uint8, and meshes are in their pixels.
"""

import cv2
import numpy as np
from numpy.random import Generator

from swapcli.faces.topology import JAW
from swapcli.training.augment import smooth_noise
from swapcli.training.occluders import SIZE

_MOUSTACHE = [57, 186, 92, 165, 97, 2, 326, 391, 322, 410, 287, 291, 270, 267, 0, 37, 40, 61]
_DROOPS = [92, 57, 202, 210, 169], [322, 287, 422, 430, 394]
_GOATEE = [202, 182, 18, 406, 422, 394, 378, 377, 152, 148, 149, 169]
_BEARD = [*JAW, 147, 207, 212, 182, 18, 406, 432, 427, 376]


def whiskered(image: np.ndarray, mesh: np.ndarray, skin: np.ndarray, random: Generator) -> np.ndarray:
    """With a moustache, and often more, on the mask `skin`: dark, brown or grizzled."""
    mask, points = np.zeros((SIZE, SIZE), np.uint8), mesh[:, :2].round().astype(np.int32)
    cv2.fillPoly(mask, [points[_MOUSTACHE]], 1)
    cv2.polylines(mask, [points[_MOUSTACHE]], True, 1, int(random.integers(1, 7)))
    if random.random() < 0.7:
        reach = random.integers(2, 6)
        cv2.polylines(mask, [points[droop[:reach]] for droop in _DROOPS], False, 1, int(random.integers(5, 13)))
    if random.random() < 0.6:
        cv2.fillPoly(mask, [points[_BEARD if random.random() < 0.6 else _GOATEE]], 1)
    coarse = random.standard_normal((random.integers(20, 70), random.integers(90, 200)), np.float32)
    hairs = cv2.resize(coarse, (SIZE, SIZE))[..., None]
    soft = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), random.uniform(1, 4))[..., None]
    opacity = np.clip(soft * (1.2 + 0.5 * hairs), 0, 1) * cv2.blur(skin.astype(np.float32), (3, 3))[..., None]
    shade = random.normal(-0.9, 0.6) + smooth_noise(random, SIZE, int(random.integers(5, 14))) * random.uniform(0, 0.7)
    light = cv2.blur(image.mean(2, dtype=np.float32), (15, 15))[..., None]
    colour = light * np.exp(shade.clip(max=0.3) + hairs * random.uniform(0.1, 0.35))
    colour = colour * (1 + random.uniform(0, 1) * np.array((0.3, 0, -0.25)))
    return np.clip(image + (colour - image) * opacity * random.uniform(0.7, 1), 0, 255).astype(np.uint8)


def under_a_brim(image: np.ndarray, mesh: np.ndarray, random: Generator) -> np.ndarray:
    """Darker from somewhere between the brows and the nose's tip upwards, with a wavy edge."""
    down, across = np.mgrid[:SIZE, :SIZE].astype(np.float32)
    edge = mesh[168, 1] + random.uniform(-10, 45) + (across - SIZE / 2) * random.normal(0, 0.2)
    edge += smooth_noise(random, SIZE, int(random.integers(4, 10)))[..., 0] * random.uniform(2, 14)
    shadow = np.clip((edge - down) / random.uniform(2, 16), 0, 1)[..., None]
    depth = np.clip(random.uniform(0.3, 0.75) + random.normal(0, 0.03, 3), 0, 1)
    return (image * (1 - shadow * depth)).astype(np.uint8)
