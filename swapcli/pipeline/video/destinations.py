"""Where each clip's results go, and the writers that put them there."""

import sqlite3
from dataclasses import dataclass, replace
from pathlib import Path

from swapcli.errors import UsageError
from swapcli.media.formats import written_format
from swapcli.media.video.clip import Clip, files_in_sequence, is_sequence
from swapcli.media.video.codecs import CONTAINERS, Encoding, Original, container_of, encoding_for
from swapcli.media.video.frame import Frame
from swapcli.media.video.writer import SequenceWriter, VideoWriter, Writer
from swapcli.outputs import is_folder, name_outputs
from swapcli.pipeline.jobs import Location
from swapcli.progress import log

_LOSSLESS = {"matroska": "ffv1", "avi": "ffv1", "mov": "png"}


def existing_files(path: Path) -> list[Path]:
    return list(files_in_sequence(path).values()) if is_sequence(path) else [path]


@dataclass(frozen=True)
class Destination:
    clip: Path
    output: Path
    matte: Path | None

    @property
    def names(self) -> list[Path]:
        return [path for path in (self.output, self.matte) if path]

    def files(self) -> list[Path]:
        """The files that writing could replace."""
        return [file for path in self.names for file in existing_files(path)]

    @property
    def resumable(self) -> bool:
        return self.output.suffix.lower() != ".gif"  # every GIF encoder starts a new file

    def writers(
        self,
        clip: Clip,
        folder: Path,
        database: sqlite3.Connection,
        codec: str | None,
        crf: int | None,
        nvenc: bool,
        anonymous: bool,
    ) -> tuple[Writer, Writer | None]:
        original = Original(
            clip.codec, clip.profile, clip.first, clip.time_base, clip.rate, clip.aspect, clip.display_matrix
        )
        picture: Writer
        if is_sequence(self.output):
            picture = SequenceWriter(self.output, folder / "frames", clip)
        else:
            picture = VideoWriter(
                self.output, encoding_for(original, self.output, codec, crf, nvenc), database, clip, anonymous=anonymous
            )
            picture.rehearse()
        if clip.has_sound and (is_sequence(self.output) or not self.resumable):
            log.info(f"{self.output}: pictures cannot hold the sound.")
        if not self.matte:
            return picture, None
        if is_sequence(self.matte):
            return picture, SequenceWriter(self.matte, folder / "mattes", clip, grey=True)
        first = Frame(clip.first, clip.turns)
        grey = replace(original, first=first.with_pixels(first.overview()[..., 0]).stored.reformat(format="gray"))
        return picture, VideoWriter(
            self.matte, Encoding(grey, self.matte, _LOSSLESS[container_of(self.matte)]), database, clip, bare=True
        )


def name_destinations(
    clips: list[Path], output: Location | None, matte: Location | None, preview: bool
) -> list[Destination]:
    def paths(kind: str, suffix: str | None, where: Location | None) -> list[Path]:
        """A run of numbered pictures gets a folder of its own."""
        names = [
            f"{clip.absolute().parent.name if is_sequence(clip) else clip.stem}.{kind}{suffix or _suffix(clip)}"
            for clip in clips
        ]
        named = name_outputs(names, where)
        as_folder = suffix is None and (where is None or is_folder(where))
        return [
            path.with_suffix("") / clip.name if as_folder and is_sequence(clip) else path
            for path, clip in zip(named, clips, strict=True)
        ]

    if preview:
        if output and Path(output).suffix.lower() in CONTAINERS:  # the same command, with --preview added
            output = Path(output).with_suffix(".preview.jpg")
        outputs, matte = paths("preview", ".jpg", output), None
    else:
        outputs = paths("swapped", None, output)
    mattes = paths("matte", ".mkv", matte) if matte else [None] * len(clips)
    for path, mask in zip(outputs, mattes, strict=True):
        _ = written_format(path) if preview or is_sequence(path) else container_of(path)
        if mask and not (
            written_format(mask) in ("PNG", "TIFF") if is_sequence(mask) else container_of(mask) in _LOSSLESS
        ):
            raise UsageError(f"{mask}: a matte must be lossless: .mkv, .mov, .avi, or numbered PNG or TIFF pictures")
    return [Destination(*each) for each in zip(clips, outputs, mattes, strict=True)]


def _suffix(clip: Path) -> str:
    return clip.suffix if is_sequence(clip) or clip.suffix.lower() in CONTAINERS else ".mkv"
