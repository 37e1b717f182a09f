"""`swapcli weights`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from swapcli.cli import console, options
from swapcli.weights import manifest

app = Typer(no_args_is_help=True, help="List, fetch and import models.")


@app.command("list")
def list_models(as_json: options.Json = False) -> None:
    """Show every model, its licence, and whether it is here."""
    console.set_up(as_json=as_json)
    found = [(model, model.is_intact()) for model in manifest.models().values()]
    if as_json:
        console.show_json([vars(model) | {"present": present} for model, present in found])
    rows = [(m.name, m.job, f"{m.size / 1e6:.1f}", m.licence, "yes" if present else "no") for m, present in found]
    console.show_table(("model", "job", "MB", "licence", "here"), rows)


@app.command()
def fetch(
    folder: Annotated[
        Path | None, Option("--from", metavar="FOLDER", help="Take the files from this folder instead of downloading.")
    ] = None,
    quiet: options.Quiet = False,
) -> None:
    """Get every model, so that swapcli then works offline."""
    console.set_up(quiet)
    for name in manifest.fetch_all(folder):
        console.say(f"{name}: ready")


@app.command("import")
def import_checkpoint(
    checkpoint: Annotated[Path, Argument(help="faceswapper.ckpt, as its authors released it.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .safetensors file to write.")],
    quiet: options.Quiet = False,
    force: options.Force = False,
) -> None:
    """Convert the FaceSwapper authors' checkpoint, for use with --weights."""
    console.set_up(quiet)
    from swapcli.outputs import protect_inputs, reserved
    from swapcli.weights.convert import import_faceswapper

    protect_inputs([output], [checkpoint])
    with reserved([output], force):
        import_faceswapper(checkpoint, output)
    console.say(output)
