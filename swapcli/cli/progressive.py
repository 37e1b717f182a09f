"""`swapcli progressive`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from swapcli import examples
from swapcli.cli import console, options
from swapcli.errors import UsageError
from swapcli.progress import log


def progressive(
    source: Annotated[str | None, Argument(help="A photo, a folder of one person's photos, or random[:SEED].")] = None,
    target: Annotated[Path | None, Argument(help="A photo.")] = None,
    steps: Annotated[int, Option(min=2, max=1000, help="Pictures from the target's own face to the source's.")] = 8,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A picture for a strip, a .gif, an .mp4, or a folder for numbered PNGs.",
        ),
    ] = None,
    face: options.Face = None,
    like: options.Like = None,
    recognizer: options.Recognizer = None,
    generator: options.Generator = None,
    weights: options.Weights = None,
    strength: options.Strength = 1.0,
    skin: options.Skin = "target",
    landmarks: options.Landmarks = "mesh",
    device: options.Device = "auto",
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    force: options.Force = False,
) -> None:
    """Change TARGET's face into SOURCE's, step by step."""
    console.set_up(quiet, as_json)
    if source and not target:
        raise UsageError("give both SOURCE and TARGET, or neither")
    if not source:
        log.info("No pictures given, so using the example pair.")
    from swapcli import Look, Swapper

    swapper = Swapper(generator or (None if weights else "faceswapper"), weights, device, landmarks, recognizer)
    choice, look = options.choice_from(face, like, None, None), Look(strength, skin)
    written = swapper.progressive(
        source or examples.SOURCE, target or examples.TARGET, output, steps=steps, choice=choice, look=look, force=force
    )
    for path in written:
        console.say(path)
    if as_json:
        console.show_json({"outputs": written})
