"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from swapcli.errors import UsageError

if TYPE_CHECKING:
    from swapcli.faces.select import Choice

_WHO, _HOW, _RUN = "Whom to replace", "How it looks", "Running"

Face = Annotated[
    str | None,
    Option(metavar="largest|all|N", help="N is a number from `swapcli faces`. Default: largest.", rich_help_panel=_WHO),
]
Like = Annotated[Path | None, Option(metavar="REF", help="Replace the person in this photo.", rich_help_panel=_WHO)]
Map = Annotated[
    list[str] | None,
    Option("--map", metavar="REF=SRC", help="Give the person in REF the face of SRC. Repeats.", rich_help_panel=_WHO),
]
Keep = Annotated[
    list[Path] | None, Option(metavar="REF", help="Spare the person in this photo. Repeats.", rich_help_panel=_WHO)
]
Recognizer = Annotated[
    str | None,
    Option(
        metavar="MODEL", help="encoder (the default), facenet, or an ArcFace-style ONNX file.", rich_help_panel=_WHO
    ),
]

Generator = Annotated[
    Literal["mesh", "transformer", "faceswapper"] | None, Option(help="What draws the face.", rich_help_panel=_HOW)
]
Weights = Annotated[
    str | None, Option(metavar="FILE|hf://REPO/FILE", help="Weights from `swapcli train`.", rich_help_panel=_HOW)
]
Strength = Annotated[float, Option(min=0, max=1, help="How far to go towards the source.", rich_help_panel=_HOW)]
Skin = Annotated[Literal["target", "source"], Option(help="Whose skin tone stays.", rich_help_panel=_HOW)]
Landmarks = Annotated[Literal["mesh", "fan"], Option(help="Where the 68 landmarks come from.", rich_help_panel=_HOW)]

Matte = Annotated[str | None, Option(metavar="PATH", help="Also write a lossless mask of every changed pixel.")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda[:N]|mps", help="Where the networks run.", rich_help_panel=_RUN)]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.", rich_help_panel=_RUN)]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only errors.", rich_help_panel=_RUN)]
Force = Annotated[
    bool, Option("--force", help="Replace existing results. Inputs are never replaced.", rich_help_panel=_RUN)
]


def choice_from(face: str | None, like: Path | None, mapping: list[str] | None, keep: list[Path] | None) -> "Choice":
    from swapcli.faces.select import Choice

    return Choice(face, like, dict(map(_split_mapping, mapping or [])), tuple(keep or ()))


def _split_mapping(entry: str) -> tuple[Path, str]:
    """A file's name may hold `=` too, so the split is the one that leaves an existing reference."""
    splits = [(Path(entry[:n]), entry[n + 1 :]) for n, letter in enumerate(entry[:-1]) if letter == "=" and n]
    if not splits:
        raise UsageError(f"--map {entry}: write it as REF.jpg=SRC.jpg")
    return next((split for split in splits if split[0].exists()), splits[0])
