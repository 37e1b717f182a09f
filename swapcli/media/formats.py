"""Which picture formats are read and written, and opening one by its contents."""

from pathlib import Path

import pi_heif
from PIL import Image, UnidentifiedImageError

from swapcli.errors import SwapError, UsageError

MOST_PIXELS = 250_000_000
WRITTEN = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP", ".avif": "AVIF"}
WRITTEN |= {".tif": "TIFF", ".tiff": "TIFF"}
PICTURE_SUFFIXES = {*WRITTEN, ".jfif", ".heic", ".heif", ".bmp"}
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif"}
# Playlists and network protocols are left out, so a file can never make FFmpeg fetch anything.
LOCAL_ONLY = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,gif,apng,image2,mpegts,mpeg,mxf,flv,asf,ogg",
}

pi_heif.register_heif_opener(thumbnails=False)
Image.MAX_IMAGE_PIXELS = None  # MOST_PIXELS takes its place


def open_picture(path: Path) -> Image.Image:
    """Read the header only."""
    try:
        image = Image.open(path, formats=("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF"))
    except FileNotFoundError as error:
        raise SwapError(f"{path}: no such file") from error
    except UnidentifiedImageError as error:
        cause = "a video: use `swapcli video`" if path.suffix.lower() in VIDEO_SUFFIXES else "not a picture, or damaged"
        raise SwapError(f"{path}: {cause if path.stat().st_size else 'the file is empty'}") from error
    except (OSError, ValueError, RuntimeError, EOFError) as error:
        raise SwapError(f"{path}: {getattr(error, 'strerror', None) or 'the picture is cut off or damaged'}") from error
    if image.width * image.height > MOST_PIXELS:
        image.close()
        raise SwapError(
            f"{path}: {image.width} x {image.height} is over the limit of {MOST_PIXELS // 10**6} megapixels"
        )
    return image


def written_format(path: Path) -> str:
    if path.suffix.lower() not in WRITTEN:
        raise UsageError(f"{path}: a labelled picture must end in one of {', '.join(WRITTEN)}")
    return WRITTEN[path.suffix.lower()]


def pictures_in(folder: Path, recursive: bool = False) -> list[Path]:
    """By name, without the hidden files that systems leave behind."""
    found = folder.rglob("*") if recursive else folder.iterdir()
    visible = (path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts))
    return sorted(path for path in visible if path.suffix.lower() in PICTURE_SUFFIXES and path.is_file())
