"""Things to paste over training faces: hands, objects and glasses.

Each function returns a layer for a 256 px crop: colour (256, 256, 3) and opacity (256, 256), both uint8.
"""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from swapcli.media.picture import read_picture
from swapcli.training.augment import relight, smooth_noise

SIZE = 256
Layer = tuple[np.ndarray, np.ndarray]


def key_out(path: Path) -> np.ndarray:
    """RGBA of a hand that is shown against a near-white ground."""
    pixels = read_picture(path).rgb8()
    solid = (np.ptp(pixels, axis=2) > 14) | (pixels.max(2) < 190)
    mask = cv2.morphologyEx(solid.astype(np.uint8) * 255, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    return np.dstack([pixels, cv2.erode(cv2.medianBlur(mask, 5), np.ones((3, 3), np.uint8))])


def hand(cutout: np.ndarray, skin: np.ndarray, random: Generator) -> Layer:
    """Mostly in the face's own skin colour, as a person's own hand is."""
    colour = cutout[..., :3]
    if random.random() < 0.8:
        own = np.array(cv2.mean(colour, cutout[..., 3])[:3])
        gain = skin / (own + 1) * np.exp(random.normal(0, 0.15) + random.normal(0, 0.03, 3))
        colour = cv2.transform(colour, np.diag(gain))
    centre = np.array(cutout.shape[1::-1]) * (0.5, 0.4)
    angle = random.normal(0, 50) if random.random() < 0.75 else random.uniform(0, 360)
    matrix = cv2.getRotationMatrix2D(centre.tolist(), angle, random.uniform(200, 460) / len(cutout))
    matrix[:, 2] += random.uniform((50, 80), (206, 240)) - centre
    rgba = np.ascontiguousarray(np.dstack([colour, cutout[..., 3]])[:, :: random.choice((-1, 1))])
    placed = cv2.warpAffine(rgba, matrix, (SIZE, SIZE), borderMode=cv2.BORDER_REPLICATE)
    return placed[..., :3], placed[..., 3]


def thing(other_photo: np.ndarray, skin: np.ndarray, random: Generator) -> Layer:
    """A blob, a slab, some rods or a ragged patch, with a flat, striped, noisy or photographed surface."""
    mask = np.zeros((SIZE, SIZE), np.uint8)
    centre, shape = random.uniform((50, 60), (206, 240)), random.random()
    if shape < 0.25:
        angles = np.linspace(0, 2 * np.pi, 40)
        waves = [random.normal(0, 0.25 / n) * np.cos(n * angles + random.uniform(0, 7)) for n in range(1, 6)]
        radius = random.uniform(15, 65) * np.exp(np.sum(waves, axis=0))
        cv2.fillPoly(
            mask, [(centre + np.column_stack([np.cos(angles), np.sin(angles)]) * radius[:, None]).astype(np.int32)], 255
        )
    elif shape < 0.5:
        reach = np.linalg.norm(np.mgrid[:SIZE, :SIZE].T - centre, axis=2) / random.uniform(35, 70)
        mask[smooth_noise(random, SIZE, int(random.integers(8, 18)))[..., 0] > reach**3 - 0.4] = 255
    elif shape < 0.7:
        corners = cv2.boxPoints((centre.tolist(), random.uniform((15, 40), (90, 220)).tolist(), random.uniform(0, 180)))
        cv2.fillPoly(mask, [corners.astype(np.int32)], 255)
    else:
        for _ in range(random.integers(1, 4)):
            path = centre + random.normal(0, 70, (random.integers(2, 5), 2))
            cv2.polylines(mask, [path.astype(np.int32)], False, 255, int(random.integers(3, 20)))
    if shape < 0.7 and random.random() < 0.5:  # the face shows through gaps, as it does between fingers
        mask = np.asarray(cv2.dilate(mask, np.ones((21, 21), np.uint8)))
        mask[smooth_noise(random, SIZE, int(random.integers(7, 16)))[..., 0] > random.uniform(0, 0.6)] = 0
    surface = _surface(other_photo, random)
    if random.random() < 0.35:  # wood, paper, fur and food are close to skin in colour, and differ only in texture
        shift = skin * np.exp(random.normal(-0.15, 0.2) + random.normal(0, 0.06, 3)) - cv2.mean(surface, mask)[:3]
        grain = smooth_noise(random, SIZE, int(random.integers(50, 160))) * np.float32(random.uniform(4, 16))
        surface = np.clip(surface + shift.astype(np.float32) + grain, 0, 255).astype(np.uint8)
    return surface, mask


def _surface(photo: np.ndarray, random: Generator) -> np.ndarray:
    if random.random() < 0.12:  # any piece of a portrait, out of place: it has a face's colours, but not its order
        matrix = cv2.getRotationMatrix2D(random.uniform(0, SIZE, 2).tolist(), random.uniform(50, 310), 1)
        piece = cv2.warpAffine(photo, matrix, (SIZE, SIZE), borderMode=cv2.BORDER_REFLECT)
        return relight(np.tile(piece[::2, ::2], (2, 2, 1)) if random.random() < 0.6 else piece, random, 1.5)
    if random.random() < 0.45:  # a portrait's corners: backgrounds, hair and clothes
        side = int(random.integers(40, 70))
        corner = np.rot90(photo, int(random.integers(4)))[:side, :side]
        return cv2.resize(np.pad(corner, ((0, side), (0, side), (0, 0)), "reflect"), (SIZE, SIZE))
    half = SIZE // 2
    base = random.uniform(0, 255) + random.normal(0, random.choice((5, 30, 70)), 3)
    surface = base.astype(np.float32) + smooth_noise(random, half, 3) * 20
    for cells in random.choice((6, 12, 24, 64), random.integers(0, 3)):
        pattern = smooth_noise(random, half, int(cells), int(random.choice((1, 1, 3))))
        surface += (np.sign(pattern) if random.random() < 0.3 else pattern) * np.float32(random.uniform(5, 40))
    if random.random() < 0.15:
        surface += np.sin(np.arange(half, dtype=np.float32) * random.uniform(0.2, 2))[:, None, None] * 40
    return cv2.resize(np.clip(surface, 0, 255).astype(np.uint8), (SIZE, SIZE))


def glasses(mesh: np.ndarray, random: Generator) -> tuple[Layer, np.ndarray]:
    """Frames that follow the face whose mesh is given in crop pixels, and the mask of their lenses."""
    frames, lenses = np.zeros((2, SIZE, SIZE), np.uint8)
    eyes = mesh[[33, 362], :2] / 2 + mesh[[133, 263], :2] / 2
    eyes += (mesh[6, :2] - eyes.mean(0)) * (0.8, 0) + (0, random.uniform(0, 7))
    reach = np.linalg.norm(eyes[1] - eyes[0]) * random.uniform(0.38, 0.46)
    angles = np.linspace(0, 2 * np.pi, 32)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    outline = np.sign(circle) * np.abs(circle) ** random.uniform(0.45, 1) * (reach, random.uniform(14, 27))
    outline[:, 0] *= 1 - random.uniform(0, 0.006) * outline[:, 1]
    thickness = int(random.choice((1, 1, 2, 2, 2, 3, 4, 5, 6)))
    rimless = random.random() < (0.5 if thickness < 3 else 0.1)
    glint = int(random.integers(110, 200))  # the bare edge of a lens is half clear
    browed = random.random() < 0.5

    def draw(points: np.ndarray, width: int, opacity: int = 255) -> None:
        cv2.polylines(frames, [(points * 8).astype(np.int32)], False, opacity, width, cv2.LINE_AA, 3)

    for eye, side, ear in zip(eyes, (-1, 1), mesh[[127, 356], :2], strict=True):
        cv2.fillPoly(lenses, [(eye + outline).astype(np.int32)], 255)
        draw(eye + outline, *((1, glint) if rimless else (thickness,)))
        if not rimless or browed:
            draw(eye + outline[16:], thickness + int(random.random() < 0.3))
        draw(np.array([eye - (-side * reach, 6), ear - (0, 4)]), thickness)
    draw(np.array([eyes[0] + (reach, -4), eyes.mean(0) - (0, 7), eyes[1] - (reach, 4)]), thickness)
    shade = random.uniform(0, 50) if random.random() < 0.6 else random.uniform(50, 230)
    colour = shade + random.normal(0, 18, 3) + smooth_noise(random, SIZE, 24) * random.uniform(5, 15 + shade / 3)
    return (np.clip(colour, 0, 255).astype(np.uint8), frames), lenses


def in_motion(layer: Layer, random: Generator) -> Layer:
    """Smeared along a line, as a hand that moves past a still face is."""
    streak, (x, y) = np.zeros((25, 25), np.float32), random.integers(25, size=2).tolist()
    cv2.line(streak, (x, y), (24 - x, 24 - y), 1)
    streak /= streak.sum()
    colour, mask = layer
    smeared = cv2.filter2D(mask, -1, streak)
    weighted = cv2.filter2D(colour * (mask[..., None] / np.float32(255)), -1, streak)
    return np.clip(weighted * 255 / smeared.clip(1)[..., None], 0, 255).astype(np.uint8), smeared


def cover(image: np.ndarray, layer: Layer, random: Generator) -> np.ndarray:
    """Lay it over the picture with a soft edge, and sometimes a shadow."""
    softness = random.uniform(0.4, 1.2)
    if random.random() < 0.5:
        shadow = np.roll(cv2.blur(layer[1], (13, 13)), random.integers(-5, 8, 2).tolist(), (0, 1))
        image = cv2.subtract(image, cv2.multiply(image, cv2.merge([shadow] * 3), scale=random.uniform(0.1, 0.5) / 255))
    return overlaid(image, layer, softness)


def overlaid(image: np.ndarray, layer: Layer, softness: float) -> np.ndarray:
    colour, mask = layer
    opacity = cv2.GaussianBlur(mask, (0, 0), softness) / np.float32(255)
    return cv2.blendLinear(np.ascontiguousarray(colour), image, opacity, 1 - opacity)
