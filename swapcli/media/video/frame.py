"""A decoded frame, upright. Faces are cut from its stored planes and pasted into them, so no other pixel changes."""

from functools import cache, cached_property

import av
import cv2
import numpy as np
from torch import Tensor

BT709, JPEG, BT601, BT2020 = 1, 5, 6, 9  # FFmpeg's numbers for colour matrices
UNSPECIFIED = 2
LIMITED, FULL = 1, 2
_PQ = 16
_LUMA = {BT709: (0.2126, 0.0722), JPEG: (0.299, 0.114), BT601: (0.299, 0.114), BT2020: (0.2627, 0.0593)}


def planar_format(stored: av.VideoFormat) -> str:
    """A format with a plane for each component that holds the stored one without loss."""
    if stored.name.startswith(("yuv", "gbr")) and not stored.is_big_endian and "f" not in stored.name:
        return stored.name
    deep = "16le" if stored.components[0].bits > 8 else ""
    if stored.is_rgb or stored.has_palette or len(stored.components) < 3:
        return f"gbr{'a' if stored.has_palette or stored.components[-1].is_alpha else ''}p{deep}"
    return f"yuv{ {(1, 1): 420, (1, 2): 422}.get((stored.chroma_width(2), stored.chroma_height(2)), 444) }p{deep}"


@cache
def _to_rgb(is_rgb: bool, bits: int, colorspace: int, full: bool) -> np.ndarray:
    """(3, 4): from the three planes' values to RGB in [0, 1]."""
    top, step = 2**bits - 1, 2 ** (bits - 8)
    if is_rgb:
        return np.array([(0, 0, 1, 0), (1, 0, 0, 0), (0, 1, 0, 0)]) / top
    red, blue = _LUMA[colorspace]
    to_yuv = np.array([(red, 1 - red - blue, blue)] * 3)
    to_yuv[1:] = (np.array([(0, 0, 1), (1, 0, 0)]) - to_yuv[1:]) / [[2 - 2 * blue], [2 - 2 * red]]
    linear = np.linalg.inv(to_yuv) / ((top, top, top) if full else (219 * step, 224 * step, 224 * step))
    return np.column_stack([linear, -linear @ (0 if full else 16 * step, 128 * step, 128 * step)])


def _from_pq(coded: np.ndarray) -> np.ndarray:
    """To an ordinary-looking picture, in a way that can be undone."""
    power = np.clip(coded, 0, 1) ** np.float32(1 / 78.84375)
    nits = 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** np.float32(1 / 0.1593017578)
    return np.sqrt(nits / (nits + 200))


def to_pq(shown: Tensor) -> Tensor:
    share = shown.clamp(0, 0.99).square()
    power = (0.02 * share / (1 - share)) ** 0.1593017578
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


class Frame:
    def __init__(self, decoded: av.VideoFrame, turns: int = 0, aspect: float = 1) -> None:
        """`turns` quarter turns counter-clockwise bring it upright; `aspect` is a pixel's width over its height."""
        self.stored = decoded.reformat(format=planar_format(decoded.format))
        self.turns, self.aspect = turns % 4, aspect
        size = (decoded.height, round(decoded.width * aspect))
        self.shape = (*(size[::-1] if turns % 2 else size), 3)
        self.is_pq = decoded.color_trc == _PQ
        layout = self.stored.format
        guess = BT709 if decoded.height > 576 else BT601  # as players do for untagged video
        colorspace = decoded.colorspace if decoded.colorspace in _LUMA else guess
        self.bits = layout.components[0].bits
        self.matrix = _to_rgb(
            layout.is_rgb, self.bits, colorspace, decoded.color_range == FULL or "yuvj" in layout.name
        )

    @property
    def time(self) -> float:
        return float(self.stored.time or 0)

    def planes(self) -> list[np.ndarray]:
        """Upright views of the stored planes."""
        dtype = np.uint8 if self.bits <= 8 else np.uint16
        rows = (
            (np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1), plane.width)
            for plane in self.stored.planes
        )
        return [np.rot90(padded[:, :width], self.turns) for padded, width in rows]

    def to_rgb(self, channels: list[np.ndarray]) -> np.ndarray:
        """From three equally large pictures of the planes' values."""
        rgb = cv2.transform(cv2.merge([each.astype(np.float32, copy=False) for each in channels]), self.matrix)
        return _from_pq(rgb) if self.is_pq else rgb

    def overview(self, shrink: float = 1) -> np.ndarray:
        """All of it as 8-bit RGB, made smaller by a factor."""
        size = (max(2, round(self.shape[1] * shrink)), max(2, round(self.shape[0] * shrink)))
        small = [
            cv2.resize(plane, size, interpolation=cv2.INTER_AREA if plane.shape[1] > size[0] else cv2.INTER_LINEAR)
            for plane in self.planes()[:3]
        ]
        return cv2.convertScaleAbs(np.maximum(self.to_rgb(small), 0), alpha=255)

    @cached_property
    def thumbnail(self) -> np.ndarray:
        """(24, 24) brightness in [0, 1], cheap enough to take of every frame."""
        plane = self.planes()[0]
        step = max(1, min(plane.shape) // 96)
        return (
            cv2.resize(plane[::step, ::step].astype(np.float32), (24, 24), interpolation=cv2.INTER_AREA) / 2**self.bits
        )

    def exact(self) -> tuple[np.ndarray, np.ndarray | None]:
        """All of it as RGB and any alpha, in 8 bits or in 16."""
        dtype = np.uint8 if self.bits <= 8 else np.uint16
        white, planes = np.iinfo(dtype).max, self.planes()
        rgb = self.to_rgb([cv2.resize(plane.astype(np.float32), self.shape[1::-1]) for plane in planes[:3]])
        alpha = [cv2.resize(plane, self.shape[1::-1]) * (white / (2**self.bits - 1)) for plane in planes[3:]]
        return np.rint(rgb.clip(0, 1) * white).astype(dtype), np.rint(alpha[0]).astype(dtype) if alpha else None

    def with_pixels(self, pixels: np.ndarray) -> "Frame":
        """A frame at the same instant and turned the same way, of 8-bit grey that is shaped like the first plane."""
        made = av.VideoFrame.from_ndarray(np.dstack([np.rot90(pixels, -self.turns)] * 3), "rgb24")
        made.pts, made.duration, made.time_base = self.stored.pts, self.stored.duration, self.stored.time_base
        return Frame(made, self.turns, self.aspect)
