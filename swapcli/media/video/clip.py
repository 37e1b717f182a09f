"""An input video, or a run of numbered pictures."""

import os
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from swapcli.errors import SwapError, UsageError
from swapcli.media.formats import LOCAL_ONLY
from swapcli.media.video.frame import Frame

NUMBER = re.compile(r"%0?\d*d")


def is_sequence(path: Path) -> bool:
    return bool(NUMBER.search(path.name)) and not path.exists()


def numbered(pattern: Path, number: int) -> Path:
    return pattern.with_name(NUMBER.sub(lambda found: found[0] % number, pattern.name, 1))


def files_in_sequence(pattern: Path) -> dict[int, Path]:
    name = re.compile(r"(\d+)".join(map(re.escape, NUMBER.split(pattern.name, 1))))
    found = (name.fullmatch(path.name) for path in pattern.parent.glob("*"))
    numbers = sorted({int(match[1]) for match in found if match})
    return {number: path for number in numbers if (path := numbered(pattern, number)).is_file()}


def parse_time(text: str) -> float:
    """Seconds, MM:SS or HH:MM:SS."""
    if not re.fullmatch(r"(\d+:){0,2}\d*\.?\d+", text):
        raise UsageError(f"{text}: write a time as seconds, MM:SS or HH:MM:SS")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def _exact(ratio: av.AVRational | Fraction | int) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


@dataclass(frozen=True)
class Span:
    """Seconds from the clip's beginning."""

    start: float = 0
    end: float | None = None

    def __post_init__(self) -> None:
        if self.end is not None and self.end <= self.start:
            raise UsageError("--end must come after --start")


class Clip:
    def __init__(self, path: Path, span: Span | None = None, fps: float = 25) -> None:
        self.path, self.span, self.options = path, span or Span(), dict(LOCAL_ONLY)
        self.files, self.first_number = [path], 1
        if is_sequence(path):
            files = files_in_sequence(path)
            if not files:
                raise SwapError(f"{path}: no pictures have such names")
            self.files, self.first_number = list(files.values()), min(files)
            if missing := next((n for n in range(min(files), max(files)) if n not in files), None):
                raise SwapError(f"{numbered(path, missing)}: missing from the run of frames")
            self.options |= {"start_number": str(self.first_number), "framerate": str(fps)}
        elif not path.is_file():
            raise SwapError(f"{path}: no such file")

        with self.open() as container:
            pictures = [
                stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic
            ]
            first = next(container.decode(pictures[0]), None) if pictures else None
            if first is None:
                raise SwapError(f"{path}: holds no video")
            stream, self.first = pictures[0], first
            self.index, self.time_base = stream.index, _exact(stream.time_base or Fraction(1, 1000))
            self.codec, self.profile = stream.codec_context.codec.canonical_name, stream.codec_context.profile
            self.rate = _exact(stream.guessed_rate or stream.average_rate or 25)
            self.has_sound = bool(container.streams.audio)
            self.aspect = _exact(stream.sample_aspect_ratio or 1)
            self.origin = (container.start_time or 0) / av.time_base
            self.duration = (container.duration or 0) / av.time_base
            tagged = re.match(r"\d+:\d+:[\d.]+", stream.metadata.get("DURATION", ""))
            own_end = float(((stream.start_time or 0) + stream.duration) * self.time_base) if stream.duration else 0
            self.promised_end = parse_time(tagged[0]) if tagged else own_end
        matrix = first.side_data.get("DISPLAYMATRIX")
        self.display_matrix = struct.unpack("9i", bytes(matrix)) if matrix else None
        self.turns = round(first.rotation / 90)

    @contextmanager
    def open(self) -> Iterator[InputContainer]:
        name = str(self.path.absolute())
        if is_sequence(self.path):
            name = str(Path(str(self.path.absolute().parent).replace("%", "%%"), self.path.name))
        try:
            container = av.open(f"file:{name}", container_options=self.options)
        except av.FFmpegError as error:
            raise SwapError(f"{self.path}: not a video, or cut off or damaged") from error
        try:
            with container:
                yield container
        except av.InvalidDataError as error:
            raise SwapError(f"{self.path}: the video is cut off or damaged") from error

    @property
    def length(self) -> float:
        """Seconds in the span, as far as the header says."""
        return max(0, min(self.span.end or self.duration, self.duration) - self.span.start)

    def frames(self, span: Span | None = None) -> Iterator[Frame]:
        span = span or self.span
        start, end = self.origin + span.start - 1e-4, self.origin + (span.end or float("inf")) - 1e-4
        with self.open() as container:
            stream = container.streams[self.index]
            assert isinstance(stream, av.VideoStream)
            # Threads that decode whole frames hold a lot of memory, and pay only where there are cores to spare.
            stream.codec_context.thread_type = "AUTO" if (os.cpu_count() or 1) > 4 else "SLICE"
            is_avi = container.format.name == "avi"
            if span.start and not is_avi and self.codec != "gif":  # those two can only be read from their beginning
                container.seek(int(min(start, self.origin + self.duration - 0.5) / self.time_base), stream=stream)
            tick, last, reached, lead = max(1, round(1 / self.rate / self.time_base)), None, 0.0, None
            for decoded in container.decode(stream):
                pts = None if is_avi else decoded.pts
                if is_avi and decoded.dts is not None:  # AVI has only decoding times, which run ahead by a constant
                    lead = decoded.dts if lead is None else lead
                    pts = decoded.dts - lead
                last = (pts or 0) if last is None else pts if pts is not None and pts > last else last + tick
                decoded.pts, decoded.time_base, decoded.duration = last, self.time_base, decoded.duration or tick
                reached = float((last + decoded.duration) * self.time_base)
                if float(last * self.time_base) >= end:
                    return
                if float(last * self.time_base) >= start:
                    if (decoded.width, decoded.height) != (self.first.width, self.first.height):
                        raise SwapError(f"{self.path}: the frame size changes at {reached - self.origin:.1f} s")
                    yield Frame(decoded, self.turns, float(self.aspect))
            if reached < min(self.promised_end, end) - 0.5 - 2 / self.rate:
                raise SwapError(f"{self.path}: the video is cut off at {reached:.1f} of {self.promised_end:.1f} s")

    def glimpses(self, shares: Sequence[float]) -> Iterator[Frame]:
        """One frame at each share of the span, found by seeking."""
        for share in shares:
            for frame in self.frames(Span(self.span.start + share * self.length, self.span.end)):
                yield frame
                break
