"""`swapcli video`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from swapcli.cli import console, options
from swapcli.progress import log

if TYPE_CHECKING:
    from swapcli.pipeline.video.report import VideoReport


def video(
    clips: Annotated[list[str], Argument(metavar="IN...", help="Videos, or numbered pictures like frames/%04d.png.")],
    source: Annotated[
        str | None,
        Option(
            "--source",
            metavar="SOURCE",
            help="A photo, a folder of one person's photos, or random[:SEED]. Without it, everybody is anonymised.",
        ),
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE|DIR", help="Default: NAME.swapped.EXT here.")
    ] = None,
    start: Annotated[str, Option(metavar="T", help="Seconds, MM:SS or HH:MM:SS.")] = "0",
    end: Annotated[str | None, Option(metavar="T", help="Default: the clip's end.")] = None,
    codec: Annotated[
        str | None, Option(help="h264, hevc, vp9, av1, prores, ffv1, or any FFmpeg encoder. Default: the input's.")
    ] = None,
    crf: Annotated[
        int | None, Option(min=0, max=63, help="Lower is better and larger. The default looks like the input.")
    ] = None,
    fps: Annotated[float, Option(min=0.01, max=1000, help="The frame rate of numbered pictures.")] = 25,
    preview: Annotated[
        bool, Option("--preview", help="Only write a picture of a few frames, before and after.")
    ] = False,
    matte: options.Matte = None,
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
    """Swap a face in video, or anonymise everybody. Repeat the command to resume."""
    console.set_up(quiet, as_json)
    from swapcli import Look, Swapper, VideoOptions
    from swapcli.media.video.clip import parse_time

    settings = VideoOptions(parse_time(start), parse_time(end) if end else None, codec, crf, fps, matte, preview, force)
    swapper, choice = (
        Swapper(generator, weights, device, landmarks, recognizer),
        options.choice_from(face, like, mapping, keep),
    )
    reports = []
    for report in swapper.video(source, clips, output, choice=choice, look=Look(strength, skin), options=settings):
        reports.append(report)
        _show(report, preview)
    if as_json:
        console.show_json([asdict(replace(report, error=None)) | {"error": report.error} for report in reports])
    console.finish([report.error for report in reports if report.error])


def _show(report: "VideoReport", preview: bool) -> None:
    if report.error:
        console.show_error(report.error)
        return
    console.say(report.output)
    if preview:
        return
    log.info(f"{report.clip}: {report.frames} frames, of which {report.untouched} passed through unchanged.")
    for number, source in report.people.items():
        log.info(f"  face {number} is now {source}")
    if report.left:
        log.info(f"  left {report.left} other face{'s' * (report.left > 1)} unchanged; see `swapcli faces`")
    for what, stretches in (("blurred", report.blurred), ("not seen, so not changed", report.unswapped)):
        for each in stretches:
            who = f"face {each.person}" if each.person else "a possible face"
            log.info(f"  {who} {what}: {each.start:.2f}-{each.end:.2f} s (frames {each.first_frame}-{each.last_frame})")
