"""The `swapcli` command. Each sub-command imports its machinery only when it runs."""

import atexit
import gc
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from swapcli.cli import console, evaluate, faces, progressive, swap, train, verify, video, weights

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown"
)
for command in (swap.swap, video.video, progressive.progressive, faces.faces, verify.verify, train.train):
    app.command()(command)
app.command("eval")(evaluate.evaluate)
app.add_typer(weights.app, name="weights")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"swapcli {version('swapcli')}")
        raise typer.Exit


@app.callback()
def _swapcli(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Swap faces in photos and video. Every result is labelled as synthetic. Get the consent of the people shown."""


def run(arguments: list[str] | None = None) -> None:
    with console.one_error():
        app(arguments, prog_name="swapcli")


def _skip_last_collection() -> None:
    """Collecting torch's objects takes a third of a second. Triton, which exports load, would list its own as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared away, as on Ctrl-C
    atexit.register(_skip_last_collection)
    run()
