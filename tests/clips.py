"""Making and reading the small videos that the tests use."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image

SIZE = (320, 176)


def scene(*placed, ground=(90, 110, 130), size=SIZE):
    """Portraits, each with its left edge and its height, on a plain ground."""
    canvas = Image.new("RGB", size, ground)
    for portrait, left, height in placed:
        canvas.paste(portrait.resize((height * 5 // 6, height)), (round(left), (size[1] - height) // 2))
    return np.array(canvas)


def walk(portrait, count=6, **options):
    return [scene((portrait, 10 + 2 * n, 170), **options) for n in range(count)]


def write(
    path, pictures, codec="libx264", pixels="yuv420p", rate=10, times=None, tags=None, prepare=None, options=None
):
    """`tags` go on the codec. `prepare` may add to the container, and returns more packets to write."""
    with av.open(str(path), "w") as output:
        quality = {"crf": "12"} if codec.startswith("libx26") else {"b": "4M"}
        quality |= {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = output.add_stream(codec, Fraction(rate), quality | (options or {}))
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.pix_fmt = pixels
        if times:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        for name, value in (tags or {}).items():
            setattr(stream.codec_context, name, value)
        packets = list(prepare(output, stream)) if prepare else []
        matrix = {1: "ITU709", 9: "BT2020"}.get((tags or {}).get("colorspace"), "ITU601")
        span = "JPEG" if (tags or {}).get("color_range") == 2 else "MPEG"
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            if "yuv" in pixels:
                frame = frame.reformat(format=pixels, dst_colorspace=matrix, dst_color_range=span)
            frame.pts, frame.time_base = (times[index], Fraction(1, 1000)) if times else (index, 1 / Fraction(rate))
            packets += stream.encode(frame)
        for packet in sorted([*packets, *stream.encode(None)], key=lambda packet: packet.dts * packet.time_base):
            output.mux(packet)
    return path


def tone(output, seconds, codec="aac", language="eng", pitch=440):
    """Returns a function that encodes it, to be called once all streams are added."""
    stream = output.add_stream(codec, 48_000, layout="mono")
    stream.metadata["language"] = language
    wave = np.sin(np.arange(int(seconds * 48_000)) * pitch * 2 * np.pi / 48_000).astype(np.float32)[None]
    frame = av.AudioFrame.from_ndarray(wave / 2, "fltp", "mono")
    frame.sample_rate, frame.pts, frame.time_base = 48_000, 0, Fraction(1, 48_000)
    return lambda: stream.encode(frame) + stream.encode(None)


def subtitles(output, cues):
    stream = output.add_mux_stream("subrip")
    packets = []
    for start, length, text in cues:
        packet = av.Packet(text.encode())
        packet.stream, packet.time_base = stream, Fraction(1, 1000)
        packet.pts, packet.dts, packet.duration = start, start, length
        packets.append(packet)
    return packets


def frames(path):
    with av.open(str(path)) as source:
        return list(source.decode(video=0))


def pictures(path):
    return np.array([frame.to_ndarray(format="rgb24") for frame in frames(path)]).astype(int)


def packets(path, kind):
    """For each stream of a kind: every packet's time and bytes."""
    with av.open(str(path)) as source:
        found = {stream.index: [] for stream in source.streams if stream.type == kind}
        for packet in source.demux():
            if packet.size and packet.stream.index in found:
                found[packet.stream.index].append((round(float(packet.pts * packet.time_base), 3), bytes(packet)))
        return list(found.values())
