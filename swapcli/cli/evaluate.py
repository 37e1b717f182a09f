"""`swapcli eval`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from swapcli.cli import console, options
from swapcli.progress import log


def evaluate(
    pairs: Annotated[Path, Argument(metavar="PAIRS.csv", help="Columns source and target.")],
    results: Annotated[
        Path | None, Option(metavar="DIR", help="Score these swaps, by any tool, instead of making ours.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="Write scores.json and a contact sheet, report.html, here."),
    ] = None,
    judge: Annotated[
        str | None,
        Option(
            "--judge",
            "--recognizer",
            metavar="MODEL",
            help="dlib (the default where installed), encoder, facenet, or an ONNX file.",
        ),
    ] = None,
    generator: options.Generator = None,
    weights: options.Weights = None,
    strength: options.Strength = 1.0,
    skin: options.Skin = "target",
    device: options.Device = "auto",
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    force: options.Force = False,
) -> None:
    """Score swaps for identity, pose, expression, shape and quality."""
    console.set_up(quiet, as_json)
    from swapcli import Look, Swapper
    from swapcli.evaluation import report
    from swapcli.evaluation.run import evaluate as score
    from swapcli.outputs import reserved

    with reserved(report.files_in(output), force) if output else nullcontext():
        found = score(Swapper(generator, weights, device), pairs, results, judge, Look(strength, skin))
        if output:
            log.info(f"Contact sheet: {report.write(found, output)}")
    if as_json:
        console.show_json(found.as_dict())
    console.show_table(("measure", "value", "by"), report.table(found))
    for note in found.notes:
        log.info(note)
