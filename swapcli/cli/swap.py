"""`swapcli swap`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from swapcli import examples
from swapcli.cli import console, options
from swapcli.errors import UsageError
from swapcli.progress import log, progress

if TYPE_CHECKING:
    from swapcli.pipeline.jobs import Pair
    from swapcli.pipeline.photo import Result


def swap(
    pictures: Annotated[
        list[str] | None,
        Argument(
            metavar="SOURCE TARGET...",
            help="SOURCE: a photo, a folder of one person's photos, or random[:SEED]. TARGET: a photo or a folder.",
        ),
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE|DIR", help="Default: NAME.swapped.EXT here.")
    ] = None,
    pairs: Annotated[
        Path | None, Option(metavar="CSV", help="A table with the columns source, target and, if you like, output.")
    ] = None,
    example: Annotated[bool, Option("--example", help="Swap the two portraits that come with swapcli.")] = False,
    matte: options.Matte = None,
    show_correspondence: Annotated[
        bool, Option("--show-correspondence", help="Also picture what the transformer matched.")
    ] = False,
    face: options.Face = None,
    like: options.Like = None,
    mapping: options.Map = None,
    keep: options.Keep = None,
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
    """Put the face of SOURCE on each TARGET photo."""
    console.set_up(quiet, as_json)
    if bool(pictures) + bool(pairs) + example != 1 or (pictures and len(pictures) < 2 and not mapping):
        raise UsageError("give SOURCE and TARGET, or --pairs, or --example")
    from swapcli import Look, Swapper, plan

    jobs = plan(_pairs(pictures, pairs), output, matte, show_correspondence)
    choice = options.choice_from(face, like, mapping, keep)
    swapper = Swapper(generator, weights, device, landmarks, recognizer)
    results = []
    with progress("Swapping", "photos") as update:
        for result in swapper.run(jobs, choice=choice, look=Look(strength, skin), force=force):
            results.append(result)
            _show(result)
            update(len(results), len(jobs))
    errors, skipped = [result.error for result in results if result.error], sum(result.skipped for result in results)
    if len(jobs) > 1:
        log.info(f"{len(jobs) - len(errors) - skipped} swapped, {skipped} finished earlier, {len(errors)} failed.")
    if as_json:
        console.show_json(
            [
                vars(result.job) | {name: value for name, value in vars(result).items() if name != "job"}
                for result in results
            ]
        )
    console.finish(errors)


def _pairs(pictures: list[str] | None, table: Path | None) -> "list[Pair]":
    from swapcli import pairs_of, read_pairs

    if table:
        return read_pairs(table)
    source, *targets = pictures or (str(examples.SOURCE), str(examples.TARGET))
    return pairs_of(source, targets) if targets else pairs_of(None, [source])


def _show(result: "Result") -> None:
    if result.error:
        console.show_error(result.error)
    elif not result.skipped:
        console.say(result.job.output)
    if result.left:
        log.info(f"{result.job.target}: left {result.left} other face{'s' * (result.left > 1)} unchanged; see --face.")
    if result.job.source == "random":
        for number, source in result.swapped.items():
            log.info(f"{result.job.target}: face {number} is now {source}")
