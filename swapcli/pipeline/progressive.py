"""From the target's own face to the source's, in steps."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from swapcli.errors import UsageError
from swapcli.faces.align import alignment, invert
from swapcli.faces.crops import Crops
from swapcli.faces.mesh import Face
from swapcli.faces.select import Source
from swapcli.generators.compact import CompactGenerator
from swapcli.media.formats import written_format
from swapcli.media.picture import Picture, write_picture
from swapcli.media.video.codecs import CONTAINERS, Encoding, Original
from swapcli.media.video.frame import Frame
from swapcli.media.video.writer import VideoWriter
from swapcli.outputs import is_folder, protect_inputs, reserved
from swapcli.pipeline.jobs import Location
from swapcli.pipeline.photo import Photos
from swapcli.pipeline.sources import RANDOM, files_of, target_for
from swapcli.progress import log
from swapcli.runtime import in_parallel

_WIDEST_STRIP = 16_000  # WebP and most viewers stop at 16,384
_LONGEST_SIDE = {".gif": 720}  # and 1920 for video
_SECONDS = 2


def progressive(
    photos: Photos, source: Source, target: Path, output: Location | None, steps: int, force: bool
) -> list[Path]:
    """A picture gets a strip of the face; a GIF, a video or a folder get the whole photo at each step."""
    if steps < 2:
        raise UsageError("--steps must be 2 or more")
    output = output or f"{target.stem}.progressive.png"
    path, numbered = Path(output), is_folder(output)
    paths = [path / f"{step:0{len(str(steps))}}.png" for step in range(1, steps + 1)] if numbered else [path]
    if paths[0].suffix.lower() not in CONTAINERS:
        written_format(paths[0])
    protect_inputs(paths, [target, *files_of(source), *photos.choice.references])
    with reserved(paths[:1], force, paths[1:]):
        _write(photos, source, target, paths, steps)
    return paths


def _write(photos: Photos, source: Source, target: Path, paths: list[Path], steps: int) -> None:
    path, numbered = paths[0], len(paths) > 1
    animated = path.suffix.lower() in CONTAINERS
    photos.models.prepare()
    picture, faces, chosen = photos.choose(source, target)
    if source == RANDOM:
        log.info(f"The made-up person is {', '.join(map(str, chosen.values()))}")
    generator = photos.models.generator

    def prepared(index: int) -> Crops:
        crop = target_for(chosen[index], photos.models.crop(picture.pixels, faces[index]))
        if isinstance(generator, CompactGenerator) and not crop.anonymous:  # every step takes the last one's sketch
            return replace(
                crop, rehearsed=generator.rehearse(photos.sources.identity(chosen[index]), crop, photos.look)
            )
        return crop

    # On a worker, as in `swap`: the sketch magnifies the rounding of another number of threads.
    crops = dict(zip(chosen, in_parallel(prepared, list(chosen)), strict=True))
    main = max((faces[index] for index in chosen), key=lambda face: face.size)

    even = generator.even_strengths
    strengths = photos.look.strength * np.interp(np.linspace(0, 1, steps), np.linspace(0, 1, len(even)), even)

    def render(step: int) -> np.ndarray:
        swapped = replace(picture, pixels=picture.pixels.copy())
        photos.swap(
            swapped,
            faces,
            chosen,
            look=replace(photos.look, strength=float(strengths[step])),
            crops=crops,
        )
        if numbered:
            write_picture(swapped, paths[step])
            return np.empty(0)
        if animated:
            return _fitted(swapped.rgb8(), _LONGEST_SIDE.get(path.suffix.lower(), 1920))
        return _portrait(swapped.rgb8(), main, min(512, _WIDEST_STRIP // steps))

    pictures = in_parallel(render, range(steps))
    if animated:
        _animate(pictures, path, Fraction(min(max(steps // _SECONDS, 2), 25)))
    elif (tiles := list(pictures)) and not numbered:
        write_picture(Picture(np.hstack(tiles), profile=None if picture.grey else picture.profile), path)


def _portrait(pixels: np.ndarray, face: Face, most: int) -> np.ndarray:
    """A square around the face. It stays inside the picture, whose edge would otherwise be drawn out into streaks."""
    extent = np.array(pixels.shape[1::-1])
    side = min(round(face.size / 0.85), *extent)
    left, top = np.clip(invert(alignment(face.mesh))[:, 2] - side / 2, 0, extent - side).astype(int)
    return cv2.resize(pixels[top : top + side, left : left + side], [min(side, most)] * 2, interpolation=cv2.INTER_AREA)


def _fitted(pixels: np.ndarray, longest: int) -> np.ndarray:
    """With even sides, which every player takes."""
    shrink = min(1, longest / max(pixels.shape))
    return cv2.resize(
        pixels, [max(2, int(side * shrink) // 2 * 2) for side in pixels.shape[1::-1]], interpolation=cv2.INTER_AREA
    )


def _animate(pictures: Iterable[np.ndarray], path: Path, rate: Fraction) -> None:
    with closing(sqlite3.connect("")) as database:
        writer = None
        for index, pixels in enumerate(pictures):
            made = av.VideoFrame.from_ndarray(pixels, "rgb24")
            made.pts, made.duration, made.time_base = index, 1, 1 / rate
            writer = writer or VideoWriter(
                path, Encoding(Original("", None, made, 1 / rate, rate), path), database, None
            )
            writer.add(index, Frame(made))
        assert writer
        writer.end_part()
        writer.finish()
