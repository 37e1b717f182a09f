"""Reading a picture upright with what is worth keeping, and writing it back labelled."""

import io
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, JpegImagePlugin

from swapcli.errors import SwapError
from swapcli.files import whole_file
from swapcli.media import label
from swapcli.media.formats import open_picture, written_format

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


@dataclass
class Picture:
    """EXIF is left out on purpose: it holds places, names, and thumbnails of the real face."""

    pixels: np.ndarray  # RGB (H, W, 3), uint8 or uint16
    alpha: np.ndarray | None = None  # (H, W), of the same type
    grey: bool = False
    profile: bytes | None = None  # ICC
    dpi: tuple[float, float] | None = None
    lossless: bool = True
    jpeg: dict[str, Any] = field(default_factory=dict)  # the input's tables: reusing them loses next to nothing

    def rgb8(self) -> np.ndarray:
        return _to_8_bits(self.pixels)


def _to_8_bits(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else cv2.convertScaleAbs(pixels, alpha=1 / 257)


def read_picture(path: Path) -> Picture:
    with warnings.catch_warnings(action="ignore"), open_picture(path) as image:
        try:
            if image.format in ("GIF", "WEBP", "PNG", "AVIF") and getattr(image, "is_animated", False):
                raise SwapError(f"{path}: an animation: use `swapcli video`")
            if image.mode in ("F", "I"):
                raise SwapError(f"{path}: 32-bit pictures are not supported; save it with 16 bits")
            return _decode(path, image)
        except (OSError, ValueError, RuntimeError, SyntaxError, EOFError, cv2.error) as error:
            raise SwapError(f"{path}: the picture is cut off or damaged") from error


def _decode(path: Path, image: Image.Image) -> Picture:
    with path.open("rb") as file:
        head = file.read(1 << 16)
    grey, profile = Image.getmodebase(image.mode) == "L" and image.mode != "P", image.info.get("icc_profile")
    lossless = image.format in ("PNG", "TIFF", "BMP", "GIF") or (image.format == "WEBP" and b"VP8L" in head)
    jpeg = {}
    if isinstance(image, JpegImagePlugin.JpegImageFile) and image.mode == "RGB":
        jpeg = {"qtables": image.quantization, "subsampling": JpegImagePlugin.get_sampling(image)}
    dpi = image.info.get("dpi")

    channels = _decode_16_bits(path, image, head)
    if channels is None:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode in ("CMYK", "LAB"):
            if profile:
                image = (
                    ImageCms.profileToProfile(
                        image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
                    )
                    or image
                )
            profile = None
        mode = "RGBA" if image.has_transparency_data else "RGB"
        channels = np.array(image if image.mode == mode else image.convert(mode))
    alpha = channels[..., 3].copy() if channels.shape[2] == 4 else None
    return Picture(np.ascontiguousarray(channels[..., :3]), alpha, grey, profile, dpi, lossless, jpeg)


def _decode_16_bits(path: Path, image: Image.Image, head: bytes) -> np.ndarray | None:
    """RGB(A) for the deep pictures that Pillow would cut to 8 bits; None for all others."""
    if image.format == "HEIF" and image.info.get("bit_depth", 8) > 8:
        deep = np.array(pi_heif.open_heif(path, convert_hdr_to_8bit=False))
        return deep if deep.ndim == 3 else cv2.cvtColor(deep, cv2.COLOR_GRAY2RGB)
    bits = (
        head[24] if image.format == "PNG" else np.max(getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, 8))
    )
    if bits != 16 or image.mode == "CMYK":
        return None
    stored = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if stored is None:
        raise ValueError("OpenCV could not decode it")
    order = (
        cv2.COLOR_GRAY2RGB if stored.ndim == 2 else cv2.COLOR_BGR2RGB if stored.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
    )
    stored = cv2.cvtColor(stored, order)
    # OpenCV has already turned a TIFF.
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1) if image.format == "PNG" else 1
    stored = stored.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else stored
    return stored[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def write_picture(picture: Picture, path: Path) -> None:
    """Write it whole and labelled, in the format that the name asks for."""
    kind = written_format(path)
    try:
        encoded = _encode(picture, kind)
    except (OSError, ValueError, RuntimeError) as error:
        raise SwapError(f"{path}: {kind} cannot hold this picture ({error}); write a PNG") from error
    with whole_file(path) as draft:
        label.sign(encoded, draft, f"image/{kind.lower()}")


def _encode(picture: Picture, kind: str) -> io.BytesIO:
    deep = picture.pixels.dtype == np.uint16 and kind in ("PNG", "TIFF")
    alpha = None if kind == "JPEG" else picture.alpha
    # A grey profile is invalid on the RGB that the remaining cases are stored as.
    grey = picture.grey and kind in ("JPEG", "PNG", "TIFF") and not (deep and alpha is not None)
    profile = picture.profile if grey == picture.grey else None
    channels = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY) if grey else picture.pixels
    channels = channels if alpha is None else np.dstack([channels, alpha])

    encoded = io.BytesIO()
    if deep and kind == "TIFF":
        import tifffile

        tifffile.imwrite(
            encoded,
            channels,
            photometric="minisblack" if grey else "rgb",
            extrasamples=None if alpha is None else ["unassalpha"],
            compression="zlib",
            iccprofile=profile,
            resolution=picture.dpi and (float(picture.dpi[0]), float(picture.dpi[1])),
            metadata=None,
            extratags=[(ExifTags.Base.XMLPacket, "B", len(label.XMP), label.XMP, True)],
        )
    elif deep:
        blocks = {cv2.IMAGE_METADATA_XMP: label.XMP} | ({cv2.IMAGE_METADATA_ICCP: profile} if profile else {})
        stored = channels if grey else channels[..., [2, 1, 0, 3][: channels.shape[2]]]
        payloads = [np.frombuffer(block, np.uint8) for block in blocks.values()]
        encoded.write(cv2.imencodeWithMetadata(".png", stored, list(blocks), payloads)[1].tobytes())
    else:
        options = _pillow_options(picture, kind) | ({"dpi": picture.dpi} if picture.dpi else {})
        Image.fromarray(_to_8_bits(channels)).save(encoded, kind, icc_profile=profile or b"", **options)
    encoded.seek(0)
    return encoded


def _pillow_options(picture: Picture, kind: str) -> dict[str, Any]:
    if kind == "PNG":
        from PIL.PngImagePlugin import PngInfo

        chunks = PngInfo()
        chunks.add_itxt("XML:com.adobe.xmp", label.XMP)
        return {"pnginfo": chunks, "compress_level": 3}
    if kind == "TIFF":
        return {"tiffinfo": {ExifTags.Base.XMLPacket: label.XMP}, "compression": "tiff_adobe_deflate"}
    quality: dict[str, dict[str, Any]] = {
        "JPEG": picture.jpeg or {"quality": 95, "subsampling": 0},
        "WEBP": {"lossless": True, "exact": True, "quality": 30} if picture.lossless else {"quality": 95},
        "AVIF": {"quality": 90, "subsampling": "4:4:4", "speed": 8},
    }
    return {"xmp": label.XMP, **quality[kind]}
