"""Carrying the input's sound, subtitles, chapters and tags into the output."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from swapcli.errors import UsageError
from swapcli.media.video.codecs import holds
from swapcli.progress import log

_PRIVATE = re.compile(r"location|gps|xyz|latitude|longitude|cover|xmp", re.IGNORECASE)
_STALE = re.compile(
    r"encoder|duration|bps|number_of|_statistics|(major|compatible)_brands?|minor_version", re.IGNORECASE
)
_TEXT_SUBTITLES = {"mp4": "mov_text", "mov": "mov_text", "matroska": "subrip", "webm": "webvtt"}

Route = Callable[[av.Packet | None], Iterable[av.Packet]]  # None flushes


@dataclass(frozen=True)
class Cut:
    """The input's instants that the output keeps. Whatever is at `shift` moves to zero."""

    shift: Fraction = Fraction(0)
    start: Fraction | None = None
    end: Fraction | None = None

    def clip(self, start: Fraction, end: Fraction) -> tuple[Fraction, Fraction] | None:
        if (self.start is not None and end <= self.start) or (self.end is not None and start >= self.end):
            return None
        return max(start, self.start or start) - self.shift, min(end, self.end or end) - self.shift


def kept_tags(tags: dict[str, str], anonymous: bool) -> dict[str, str]:
    if anonymous:
        return {name: value for name, value in tags.items() if name == "language"}
    return {name: value for name, value in tags.items() if not _PRIVATE.search(name) and not _STALE.match(name)}


def copy_chapters(source: InputContainer, output: OutputContainer, cut: Cut) -> None:
    chapters = []
    for chapter in source.chapters():
        base = chapter["time_base"] or Fraction(1, 1000)
        if times := cut.clip(chapter["start"] * base, chapter["end"] * base):
            chapters.append(chapter | {"start": round(times[0] / base), "end": round(times[1] / base)})
    output.set_chapters(chapters)  # type: ignore[arg-type]


def add_tracks(
    source: InputContainer, output: OutputContainer, cut: Cut, anonymous: bool, quiet: bool = False
) -> dict[int, Route]:
    """Add the streams that are carried over. Other video and data streams can show the real face or a place."""
    container, routes = output.format.name, {}
    for stream in source.streams:
        if (
            stream.type == "attachment"
            and container == "matroska"
            and not anonymous
            and "image" not in stream.metadata.get("mimetype", "")
        ):
            output.add_stream_from_template(stream)  # the subtitles' fonts
        if stream.type not in ("audio", "subtitle") or (anonymous and stream.type == "subtitle") or container == "gif":
            continue
        codec = stream.codec_context.codec.canonical_name if stream.codec_context else "unknown"
        if holds(container, codec) and not (stream.type == "subtitle" and container == "avi"):
            added: Stream = output.add_stream_from_template(stream)
            routes[stream.index] = _copy(added, cut)
        else:
            added, routes[stream.index] = (_convert_sound if stream.type == "audio" else _convert_text)(
                stream, output, cut
            )
            if not quiet:
                log.info(f"Converting the {codec} {stream.type} track, which {container} cannot hold.")
        added.metadata.update(kept_tags(stream.metadata, anonymous))
        added.disposition = stream.disposition
    return routes


def carried_packets(source: InputContainer, routes: dict[int, Route], cut: Cut) -> Iterator[av.Packet]:
    if not routes:
        return
    for packet in source.demux([source.streams[index] for index in routes]):
        if packet.size and packet.stream and packet.pts is not None:
            if cut.end is not None and packet.pts * packet.time_base > cut.end + 10:
                break
            yield from routes[packet.stream.index](packet)
    for route in routes.values():
        yield from route(None)


def _retime(packet: av.Packet, cut: Cut) -> bool:
    """Move a packet to the output's clock; False if it is cut out. Sound can only be cut between packets."""
    base = packet.time_base
    assert packet.pts is not None and packet.stream and base
    times = cut.clip(packet.pts * base, (packet.pts + (packet.duration or 1)) * base)
    if times and packet.stream.type == "subtitle":
        packet.pts, packet.duration = round(times[0] / base), round((times[1] - times[0]) / base)
    elif times:
        packet.pts -= round(cut.shift / base)
    packet.dts = packet.pts
    return times is not None


def _copy(added: Stream, cut: Cut) -> Route:
    def route(packet: av.Packet | None) -> Iterator[av.Packet]:
        if packet is not None and _retime(packet, cut):
            packet.stream = added
            yield packet

    return route


def _convert_sound(stream: Stream, output: OutputContainer, cut: Cut) -> tuple[Stream, Route]:
    assert isinstance(stream, av.AudioStream)
    own = stream.codec_context
    codec, rate = ("libopus", 48_000) if output.format.name == "webm" else ("aac", min(own.rate, 96_000))
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}.get(own.channels, own.layout.name)
    added = output.add_stream(codec, rate, layout=layout, bit_rate=96_000 * own.channels)
    assert isinstance(added, av.AudioStream)

    def route(packet: av.Packet | None) -> Iterator[av.Packet]:
        if packet is None or _retime(packet, cut):
            for sound in stream.decode(packet):
                yield from added.encode(sound)
        if packet is None:
            yield from added.encode(None)

    return added, route


def _convert_text(stream: Stream, output: OutputContainer, cut: Cut) -> tuple[Stream, Route]:
    codec = _TEXT_SUBTITLES.get(output.format.name)
    if not codec or not stream.codec_context or not stream.codec_context.codec.text_sub:
        raise UsageError(f"{output.format.name} cannot hold these subtitles; write an .mkv")
    added = output.add_mux_stream(codec)
    added.time_base = Fraction(1, 1000)

    def route(packet: av.Packet | None) -> Iterator[av.Packet]:
        text = b"\n".join(cue.dialogue for cue in packet.decode()) if packet else b""  # type: ignore[attr-defined]
        if packet and text and _retime(packet, cut):
            made = av.Packet(struct.pack(">H", len(text)) + text if codec == "mov_text" else text)
            made.stream, made.time_base = added, packet.time_base
            made.pts, made.dts, made.duration = packet.pts, packet.pts, packet.duration
            yield made

    return added, route


def shifted_timecode(timecode: str, frames: int, rate: Fraction) -> str:
    """The SMPTE timecode that many frames later. With `;`, two numbers in 30 are skipped in nine minutes of ten."""
    hours, minutes, seconds, rest = map(int, re.split(r"[:;.]", timecode))
    fps = round(rate)
    skipped = fps // 15 if ";" in timecode else 0
    minutes += hours * 60
    count = (minutes * 60 + seconds) * fps + rest - skipped * (minutes - minutes // 10) + frames
    tens, within = divmod(count, 600 * fps - 9 * skipped)
    count += skipped * (9 * tens + max(0, within - skipped) // (60 * fps - skipped))
    seconds, rest = divmod(count, fps)
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{';' if skipped else ':'}{rest:02}"
