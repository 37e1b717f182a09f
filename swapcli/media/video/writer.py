"""Writing video in parts that survive a kill, and joining them into one labelled file."""

import heapq
import io
import math
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Protocol

import av
import numpy as np
from av.container import InputContainer, OutputContainer

from swapcli.errors import SwapError
from swapcli.files import whole_file
from swapcli.media import label
from swapcli.media.formats import open_picture
from swapcli.media.picture import Picture, write_picture
from swapcli.media.video import tracks
from swapcli.media.video.clip import Clip, is_sequence, numbered
from swapcli.media.video.codecs import Encoding
from swapcli.media.video.frame import Frame

_SIGNED = {"mp4": "video/mp4", "mov": "video/quicktime", "gif": "image/gif"}


class Writer(Protocol):
    def add(self, index: int, frame: Frame) -> None: ...

    def end_part(self) -> None:
        """All frames so far are safe once the database is committed."""

    def finish(self) -> None: ...


def decoding_times(shown: Sequence[int], tick: int) -> list[int]:
    """For packets that are shown at these times: the same times in order, as many frames late as reordering needs.

    An encoder's own overlap between parts, and x265 makes them up for a part of one or two frames.
    """
    order = np.argsort(shown)
    delay, ordered = int((order - np.arange(len(order))).max()), sorted(shown)
    return [*range(ordered[0] - delay * tick, ordered[0], tick), *ordered][: len(shown)]


class VideoWriter:
    """Each part is encoded by itself, and its packets are kept in a database, whose commits are atomic.

    `clip` supplies the other tracks, unless the video is to be `bare`.
    """

    def __init__(
        self,
        path: Path,
        encoding: Encoding,
        database: sqlite3.Connection,
        clip: Clip | None,
        bare: bool = False,
        anonymous: bool = False,
    ) -> None:
        self.path, self.encoding, self.database = path, encoding, database
        self.clip, self.bare, self.anonymous = clip, bare, anonymous
        self.encoder: av.VideoCodecContext | None = None
        self.durations: dict[int | None, int] = {}
        database.execute("CREATE TABLE IF NOT EXISTS packets (file, pts, duration, keyframe, data)")

    def add(self, index: int, frame: Frame) -> None:
        self.encoder = self.encoder or self.encoding.open()
        self.durations[frame.stored.pts] = frame.stored.duration  # encoders forget them
        self._keep(self.encoder.encode(self.encoding.convert(frame)))

    def end_part(self) -> None:
        if self.encoder:
            self._keep(self.encoder.encode(None))
        self.encoder = None

    def _keep(self, packets: Iterable[av.Packet]) -> None:
        rows = ((str(self.path), p.pts, self.durations.pop(p.pts, 0), p.is_keyframe, bytes(p)) for p in packets)
        self.database.executemany("INSERT INTO packets VALUES (?, ?, ?, ?, ?)", rows)

    def rehearse(self) -> None:
        """Fail now, not after hours of work, if the container cannot hold a track."""
        with av.open(io.BytesIO(), "w", self.encoding.container) as output, ExitStack() as stack:
            if self.clip and not self.bare:
                tracks.add_tracks(
                    stack.enter_context(self.clip.open()), output, tracks.Cut(), self.anonymous, quiet=True
                )

    def finish(self) -> None:
        with whole_file(self.path) as draft:
            if kind := _SIGNED.get(self.encoding.container):
                unsigned = draft.with_name(f"{draft.name}.unsigned")
                try:
                    self._mux(unsigned)
                    with unsigned.open("rb") as source:
                        label.sign(source, draft, kind)
                finally:
                    unsigned.unlink(missing_ok=True)
            else:
                self._mux(draft)

    def _cut(self) -> tracks.Cut:
        base = self.encoding.original.time_base
        first, last = self.database.execute(
            "SELECT min(pts), max(pts + duration) FROM packets WHERE file = ?", (str(self.path),)
        ).fetchone()
        start = first * base if self.clip and self.clip.span.start else None
        return tracks.Cut(start or Fraction(0), start, last * base if self.clip and self.clip.span.end else None)

    def _mux(self, path: Path) -> None:
        encoding, cut = self.encoding, self._cut()
        options = {"movflags": "+faststart", "movie_timescale": "90000"} if encoding.container in ("mp4", "mov") else {}
        try:
            with (
                ExitStack() as stack,
                av.open(f"file:{path.absolute()}", "w", encoding.container, container_options=options) as output,
            ):
                # This encoder sees no frame. It is set up like those of the parts, so it has their headers.
                video = output.add_stream(encoding.encoder, encoding.original.rate)
                assert isinstance(video, av.VideoStream)
                encoding.configure(video.codec_context)
                video.time_base = encoding.original.time_base
                if encoding.encoder in ("libx265", "hevc_nvenc") and options:
                    video.codec_context.codec_tag = "hvc1"  # Apple's players take no other
                if encoding.original.display_matrix:
                    video.set_display_matrix(encoding.original.display_matrix)
                carried: Iterable[av.Packet] = ()
                if self.clip and not self.bare:
                    source = stack.enter_context(self.clip.open())
                    self._describe(source, output, video, cut)
                    carried = tracks.carried_packets(
                        source, tracks.add_tracks(source, output, cut, self.anonymous), cut
                    )
                comment = next(
                    (output.metadata.pop(name) for name in list(output.metadata) if name.lower() == "comment"), ""
                )
                output.metadata["comment"] = "\n".join(dict.fromkeys([*comment.splitlines(), label.CONTAINER_TAG]))
                for packet in heapq.merge(self._packets(video, cut), carried, key=lambda p: (p.dts or 0) * p.time_base):
                    output.mux(packet)
        except av.FFmpegError as error:
            raise SwapError(f"{self.path}: could not be written: {error.strerror}") from error

    def _describe(
        self, source: InputContainer, output: OutputContainer, video: av.VideoStream, cut: tracks.Cut
    ) -> None:
        assert self.clip
        own = source.streams[self.clip.index]
        output.metadata.update(tracks.kept_tags(source.metadata, self.anonymous))
        video.metadata.update(tracks.kept_tags(own.metadata, self.anonymous))
        video.disposition = own.disposition
        if not self.anonymous:
            tracks.copy_chapters(source, output, cut)
        skipped = round((cut.shift - Fraction(self.clip.first.time or 0)) * self.clip.rate) if cut.shift else 0
        for tags in (output.metadata, video.metadata):
            if skipped and "timecode" in tags:
                tags["timecode"] = tracks.shifted_timecode(tags["timecode"], skipped, self.clip.rate)

    def _packets(self, video: av.VideoStream, cut: tracks.Cut) -> Iterator[av.Packet]:
        base, rate = self.encoding.original.time_base, self.encoding.original.rate
        shift = round(cut.shift / base)

        def stored(columns: str) -> sqlite3.Cursor:
            query = f"SELECT {columns} FROM packets WHERE file = ? ORDER BY rowid"
            return self.database.execute(query, (str(self.path),))

        times = decoding_times([pts for (pts,) in stored("pts")], math.ceil(1 / (rate * base)))
        for dts, (pts, duration, keyframe, data) in zip(times, stored("pts, duration, keyframe, data"), strict=True):
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = video, base, bool(keyframe)
            packet.pts, packet.dts, packet.duration = pts - shift, dts - shift, duration
            yield packet


class SequenceWriter:
    """Numbered pictures. They gather in `folder`, and move to their places when all are done."""

    def __init__(self, pattern: Path, folder: Path, clip: Clip, grey: bool = False) -> None:
        self.pattern, self.folder, self.grey = pattern, folder, grey
        self.first = clip.first_number + math.ceil(clip.span.start * clip.rate - 1e-3)
        self.profile = None
        if is_sequence(clip.path) and not grey:
            with open_picture(clip.files[0]) as image:
                self.profile = image.info.get("icc_profile") if image.mode.startswith("RGB") else None

    def add(self, index: int, frame: Frame) -> None:
        picture = Picture(*frame.exact(), grey=self.grey, profile=self.profile)
        write_picture(picture, self.folder / numbered(self.pattern, self.first + index).name)

    def end_part(self) -> None:
        """Each picture is whole as soon as it is written."""

    def finish(self) -> None:
        self.pattern.parent.mkdir(parents=True, exist_ok=True)
        for path in self.folder.glob("[!.]*"):
            shutil.move(path, self.pattern.with_name(path.name))
