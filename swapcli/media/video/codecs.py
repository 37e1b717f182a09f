"""Choosing an encoder whose output looks like the input, and feeding it."""

import io
import os
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.frame import PictureType
from PIL import Image

from swapcli.errors import SwapError, UsageError
from swapcli.media.video.frame import BT709, FULL, JPEG, LIMITED, UNSPECIFIED, Frame

os.environ.setdefault("SVT_LOG", "1")  # the AV1 encoder prints its settings otherwise

LARGE_FRAME = 1_500_000  # pixels
CONTAINERS = {
    ".mp4": "mp4",
    ".m4v": "mp4",
    ".mov": "mov",
    ".mkv": "matroska",
    ".webm": "webm",
    ".avi": "avi",
    ".gif": "gif",
}
_USUAL = {"webm": "vp9", "gif": "gif"}  # and H.264 for the rest
_ENCODERS = {
    "h264": "libx264",
    "hevc": "libx265",
    "h265": "libx265",
    "vp9": "libvpx-vp9",
    "vp8": "libvpx",
    "av1": "libsvtav1",
    "prores": "prores_ks",
}
_KEPT = {*_ENCODERS, "ffv1", "png", "qtrle", "utvideo", "huffyuv", "mjpeg", "mpeg4"}
_OPTIONS = {
    # With the look-ahead put back, "superfast" files are as small as "veryfast" ones, and take less time.
    "libx264": {"crf": "17", "preset": "superfast", "mbtree": "1", "rc-lookahead": "10"}
    | {"aq-strength": "0.5", "deblock": "1,1"},  # less shimmer on edges
    "libx265": {"crf": "18", "preset": "veryfast", "x265-params": "log-level=none"},
    "h264_nvenc": {"cq": "19", "rc": "vbr", "b": "0", "preset": "p4"},
    "hevc_nvenc": {"cq": "20", "rc": "vbr", "b": "0", "preset": "p4"},
    "libvpx-vp9": {"crf": "18", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"},
    "libvpx": {"crf": "6", "b": "50M", "deadline": "realtime", "auto-alt-ref": "0"},
    "libsvtav1": {"crf": "22", "preset": "10"},
    "mjpeg": {"qmin": "2", "qmax": "2"},
    "mpeg4": {"qmin": "2", "qmax": "2"},
    "gif": {"gifflags": "0", "global_palette": "0"},
}
# In a small frame, a block is a large part of the face, and a careful search for its motion costs little.
_SMALL_H264 = {"x264-params": "subme=4:partitions=all:me=hex"}
_LARGE_H264 = {"rc-lookahead": "4", "x264-params": "sync-lookahead=0"}  # every frame held takes memory
_NVENC = {"libx264": "h264_nvenc", "libx265": "hevc_nvenc"}
_PRORES = {"Proxy": "proxy", "LT": "lt", "Standard": "standard", "HQ": "hq", "4444": "4444", "XQ": "4444xq"}


@dataclass(frozen=True)
class Original:
    """What an output takes over from the video that it is made from."""

    codec: str
    profile: str | None
    first: av.VideoFrame
    time_base: Fraction
    rate: Fraction
    aspect: Fraction = Fraction(1)
    display_matrix: tuple[int, ...] | None = None


def container_of(path: Path) -> str:
    if path.suffix.lower() not in CONTAINERS:
        raise UsageError(f"{path}: a video must end in one of {', '.join(CONTAINERS)}, or be like frames/%04d.png")
    return CONTAINERS[path.suffix.lower()]


def holds(container: str, codec: str) -> bool:
    with av.open(io.BytesIO(), "w", container) as probe:
        return codec in probe.supported_codecs


def has_nvenc() -> bool:
    """Not every CUDA card has NVIDIA's encoder: the A100 and the H100 lack it."""
    first = av.VideoFrame(256, 256, "yuv420p")
    try:
        Encoding(Original("", None, first, Fraction(1, 25), Fraction(25)), Path("probe.mp4"), "h264_nvenc")
    except SwapError:
        return False
    return True


def encoding_for(original: Original, output: Path, codec: str | None, crf: int | None, nvenc: bool) -> "Encoding":
    """With `nvenc`, the GPU takes over where the user has no wish of their own and it keeps the pixel format."""
    usual = Encoding(original, output, codec, crf)
    if nvenc and codec is None and crf is None and usual.encoder in _NVENC and usual.pixel_format == "yuv420p":
        with suppress(SwapError):  # it has limits on the frame's size
            return Encoding(original, output, _NVENC[usual.encoder])
    return usual


class Encoding:
    def __init__(self, original: Original, output: Path, codec: str | None = None, crf: int | None = None) -> None:
        self.original, self.container = original, container_of(output)
        keeps = original.codec in _KEPT - {"png"} and holds(
            self.container, _ENCODERS.get(original.codec, original.codec)
        )
        codec = codec or (original.codec if keeps else _USUAL.get(self.container, "h264"))
        self.encoder = _ENCODERS.get(codec, codec)
        if not holds(self.container, self.encoder):
            raise UsageError(f"--codec {codec}: unknown, or {output.suffix} cannot hold it")
        self.options = dict(_OPTIONS.get(self.encoder, {}))
        if self.encoder == "libx264":
            pixels = original.first.width * original.first.height
            self.options |= _SMALL_H264 if pixels < 500_000 else _LARGE_H264 if pixels > LARGE_FRAME else {}
        if crf is not None:
            if not {"crf", "cq"} & set(self.options):
                raise UsageError(f"--crf does not apply to {codec}")
            self.options["crf" if "crf" in self.options else "cq"] = str(crf)
        if self.encoder == "prores_ks":
            self.options["profile"] = _PRORES.get(original.profile or "", "hq")
        try:
            self.pixel_format = self._pixel_format()
            self.open()
        except (av.FFmpegError, ValueError) as error:
            raise SwapError(f"{output}: {codec} cannot encode this video; choose another --codec") from error

    def _pixel_format(self) -> str:
        first, offered = self.original.first, [each.name for each in av.Codec(self.encoder, "w").video_formats or ()]
        stored = first.format
        if self.encoder == "gif":
            return "pal8"
        if self.encoder == "mjpeg":  # it lists the other formats too, but takes only the full range
            return stored.name if stored.name.startswith("yuvj") else "yuvj420p"
        if self.encoder == "prores_ks":
            full = "4444" in self.options["profile"]
            return "yuv422p10le" if not full else "yuva444p10le" if stored.components[-1].is_alpha else "yuv444p10le"
        odd = first.width % 2 or first.height % 2
        suits = not (odd and "444" not in stored.name and self.encoder in ("libx264", "libx265"))
        if stored.name in offered and suits and not (stored.is_rgb and "crf" in self.options):
            return stored.name
        depth = "10le" if stored.components[0].bits > 8 else ""
        liked = [f"yuv{sampling}p{bits}" for bits in (depth, "") for sampling in ((444, 420) if odd else (420, 444))]
        if "crf" not in self.options and stored.is_rgb:
            liked = ["gbrp16le", "rgb48be"] * bool(depth) + ["bgr0", "rgb24", *liked]
        return next(name for name in (*liked, *offered) if name in offered)

    @property
    def _new_coding(self) -> tuple[int, int] | None:
        """The matrix and the range, where the input's cannot stay."""
        stored = self.original.first.format
        if self.encoder == "mjpeg":  # JPEG has no tag for any other
            return JPEG, FULL
        if (stored.is_rgb or stored.has_palette) and self.pixel_format.startswith("yuv"):
            return BT709, FULL if "yuvj" in self.pixel_format else LIMITED
        return None

    def configure(self, context: av.VideoCodecContext) -> None:
        original, first = self.original, self.original.first
        context.width, context.height, context.pix_fmt = first.width, first.height, self.pixel_format
        context.time_base, context.framerate, context.sample_aspect_ratio = (
            original.time_base,
            original.rate,
            original.aspect,
        )
        context.color_primaries, context.color_trc = first.color_primaries, first.color_trc
        context.colorspace, context.color_range = first.colorspace, first.color_range
        if coding := self._new_coding:
            context.colorspace, context.color_range = coding
        elif not self.pixel_format.startswith("yuv"):
            context.colorspace, context.color_range = UNSPECIFIED, FULL
        context.options, context.thread_type = dict(self.options), "AUTO"
        if self.container == "avi":
            context.max_b_frames = 0
        elif self.container != "gif":
            context.flags |= av.codec.context.Flags.global_header

    def open(self) -> av.VideoCodecContext:
        context = av.CodecContext.create(self.encoder, "w")
        assert isinstance(context, av.VideoCodecContext)
        self.configure(context)
        context.open()
        return context

    def convert(self, frame: Frame) -> av.VideoFrame:
        """The frame as the encoder takes it."""
        stored = frame.stored
        if self.encoder == "gif":
            made = _with_palette(frame)
            made.pts, made.time_base = stored.pts, stored.time_base
        elif coding := self._new_coding:
            made = stored.reformat(format=self.pixel_format, dst_colorspace=coding[0], dst_color_range=coding[1])
        else:
            made = stored.reformat(format=self.pixel_format)
        made.pict_type = PictureType.NONE  # or the encoder would copy the input's choice of frame types
        return made


def _with_palette(frame: Frame) -> av.VideoFrame:
    rgba = frame.stored.to_ndarray(format="rgba")
    image = Image.fromarray(rgba[..., :3]).quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1)
    colours = np.reshape(image.getpalette() or [], (-1, 3))[:255]
    palette = np.zeros((256, 4), np.uint8)  # ARGB; the last entry is the transparent one
    palette[:, 0], palette[: len(colours), 1:] = 255, colours
    clear = rgba[..., 3] < 128
    palette[255, 0] = 0 if clear.any() else 255
    return av.VideoFrame.from_ndarray((np.where(clear, np.uint8(255), np.asarray(image)), palette), "pal8")  # type: ignore[arg-type]
