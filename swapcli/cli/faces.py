"""`swapcli faces`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from swapcli.cli import console, options


def faces(
    path: Annotated[Path, Argument(metavar="PICTURE|VIDEO")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="PICTURE", help="Draw numbers, boxes, landmarks and parsing.")
    ] = None,
    landmarks: options.Landmarks = "mesh",
    recognizer: options.Recognizer = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    force: options.Force = False,
) -> None:
    """Number the faces in a photo, or the people in a video, for --face."""
    console.set_up(quiet, as_json)
    from swapcli.pipeline.list_faces import list_faces
    from swapcli.pipeline.models import Models

    found = list_faces(Models("mesh", None, device, landmarks, recognizer), path, output, force)
    if as_json:
        console.show_json(found)
    console.show_table(list(found[0]), [list(entry.values()) for entry in found])
