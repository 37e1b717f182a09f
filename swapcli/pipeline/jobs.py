"""From targets, folders or a pairs file to a list of photo jobs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from swapcli.errors import SwapError, UsageError
from swapcli.faces.select import Source
from swapcli.media.formats import WRITTEN, open_picture, pictures_in, written_format
from swapcli.media.table import read_table
from swapcli.outputs import name_outputs
from swapcli.pipeline.sources import RANDOM

Location = str | Path


@dataclass(frozen=True)
class Job:
    source: Source | None  # None where --map names all the sources
    target: Path
    output: Path
    matte: Path | None = None
    correspondence: Path | None = None

    @property
    def outputs(self) -> list[Path]:
        return [path for path in (self.output, self.matte, self.correspondence) if path]


@dataclass(frozen=True)
class Pair:
    source: Source | None
    target: Path
    output: Path | None = None


def pairs_of(source: Source | None, targets: Sequence[Location]) -> list[Pair]:
    """Folders stand for their pictures, less the results of an earlier run."""
    files = []
    for target in map(Path, targets):
        found = (
            [p for p in pictures_in(target) if not p.stem.endswith((".swapped", ".matte", ".matches"))]
            if target.is_dir()
            else [target]
        )
        if not found:
            raise SwapError(f"{target}: holds no pictures")
        files += found
    return [Pair(source, target) for target in dict.fromkeys(files)]


def read_pairs(path: Location) -> list[Pair]:
    """Columns source, target and optionally output, with paths relative to the file."""
    path, pairs = Path(path), []

    def locate(cell: str) -> Path:
        return path.parent / cell.replace("\\", "/")

    for line, row in read_table(path, ("source", "target")):
        source, target, output = (row.get(column, "") for column in ("source", "target", "output"))
        if not (source and target):
            raise SwapError(f"{path}, line {line}: needs both a source and a target")
        invented = source.partition(":")[0] == RANDOM
        pairs.append(Pair(source if invented else locate(source), locate(target), locate(output) if output else None))
    if not pairs:
        raise SwapError(f"{path}: lists no pairs")
    return pairs


def plan(
    pairs: Sequence[Pair], output: Location | None = None, matte: Location | None = None, correspondence: bool = False
) -> list[Job]:
    unnamed = [f"{pair.target.stem}.swapped{_suffix_for(pair.target)}" for pair in pairs if not pair.output]
    named = iter(name_outputs(unnamed, output, taken=[pair.output for pair in pairs if pair.output]))
    outputs = [pair.output or next(named) for pair in pairs]
    names = [f"{path.stem.removesuffix('.swapped')}.matte.png" for path in outputs]
    mattes = name_outputs(names, matte) if matte else [None] * len(pairs)
    for path, mask in zip(outputs, mattes, strict=True):
        written_format(path)
        if mask and written_format(mask) not in ("PNG", "TIFF"):
            raise UsageError(f"{mask}: a matte must be lossless, so a PNG or a TIFF")
    return [
        Job(pair.source, pair.target, path, mask, path.with_suffix(".matches.png") if correspondence else None)
        for pair, path, mask in zip(pairs, outputs, mattes, strict=True)
    ]


def _suffix_for(target: Path) -> str:
    """The input's own format, by its contents, if that can carry the label."""
    try:
        with open_picture(target) as image:
            kind = "JPEG" if image.format == "MPO" else image.format
    except SwapError:  # reported when its turn comes
        return ".png"
    if WRITTEN.get(target.suffix.lower()) == kind:
        return target.suffix
    return next((suffix for suffix, written in WRITTEN.items() if written == kind), ".png")
