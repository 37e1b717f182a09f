"""What `swapcli faces` finds: a photo's faces from left to right, or a video's people by time on screen."""

import sqlite3
from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np

from swapcli.errors import SwapError
from swapcli.faces.align import alignment, cut, transform
from swapcli.faces.draw import annotate
from swapcli.faces.mesh import Face
from swapcli.media.formats import VIDEO_SUFFIXES, open_picture, written_format
from swapcli.media.picture import Picture, write_picture
from swapcli.media.video.clip import Clip, is_sequence
from swapcli.outputs import protect_inputs, reserved
from swapcli.pipeline.models import Models
from swapcli.pipeline.video.destinations import existing_files
from swapcli.pipeline.video.survey import Survey

_TILE, _ACROSS = 256, 6


def list_faces(models: Models, path: Path, drawing: Path | None = None, force: bool = False) -> list[dict[str, object]]:
    if drawing:
        written_format(drawing)
        protect_inputs([drawing], existing_files(path))
    with reserved([drawing], force) if drawing else nullcontext():
        return (_in_video if _is_video(path) else _in_picture)(models, path, drawing)


def _is_video(path: Path) -> bool:
    try:
        with open_picture(path) as image:
            return image.format == "GIF" and getattr(image, "is_animated", False)
    except SwapError:
        return is_sequence(path) or path.suffix.lower() in VIDEO_SUFFIXES


def _draw(models: Models, pixels: np.ndarray, faces: dict[int, Face]) -> np.ndarray:
    canvas = pixels.copy()
    for number, face in faces.items():
        annotate(canvas, face, number, models.crop(pixels, face).parts[0].argmax(0).cpu().numpy())
    return canvas


def _in_picture(models: Models, path: Path, drawing: Path | None) -> list[dict[str, object]]:
    picture, faces = models.read(path, thorough=True)
    if drawing:
        write_picture(Picture(_draw(models, picture.rgb8(), dict(enumerate(faces, 1)))), drawing)
    sides = ("left", "top", "right", "bottom")
    return [
        {"face": n, **dict(zip(sides, map(round, face.box.tolist()), strict=True))} for n, face in enumerate(faces, 1)
    ]


def _in_video(models: Models, path: Path, drawing: Path | None) -> list[dict[str, object]]:
    clip = Clip(path)
    with closing(sqlite3.connect("")) as database:
        survey = Survey(database, clip)
        survey.take(models, clip.frames(), thorough=True)
        if drawing:
            write_picture(Picture(_portraits(models, survey)), drawing)
        return [
            {
                "face": number,
                "frames": sum(track.frames for track in person.tracks),
                "first seen": survey.time_of(min(track.first for track in person.tracks)),
                "last seen": survey.time_of(max(track.last for track in person.tracks)),
            }
            for number, person in enumerate(survey.people, 1)
        ]


def _portraits(models: Models, survey: Survey) -> np.ndarray:
    """Each person's clearest view, in a grid."""
    clearest = [max(person.tracks, key=lambda track: track.best) for person in survey.people]
    across = min(_ACROSS, len(clearest))
    tiles = np.zeros((-(-len(clearest) // across), across, _TILE, _TILE, 3), np.uint8)
    for index, frame in enumerate(survey.clip.frames()):
        for place, track in enumerate(clearest):
            if track.best[1] == index:
                mesh = survey.faces(track, index, index)[index].mesh
                matrix = alignment(mesh) * 0.85
                face = Face((transform(mesh, matrix) + np.array([1, 1, 0])) * (_TILE / 2), 0)
                tiles[divmod(place, across)] = _draw(models, cut(frame.overview(), matrix, _TILE), {place + 1: face})
    return np.vstack([np.hstack(list(row)) for row in tiles])
