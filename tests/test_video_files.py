"""The videos that users bring come out intact."""

import os
from fractions import Fraction
from pathlib import Path

import av
import clips
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from swapcli import Swapper, VideoOptions, verify
from swapcli.examples import TARGET
from swapcli.faces.align import full_scale
from swapcli.faces.mesh import window
from swapcli.generators.base import Patch
from swapcli.generators.paste import paste_in_frames
from swapcli.media.video import codecs
from swapcli.media.video.frame import Frame
from swapcli.media.video.tracks import shifted_timecode
from swapcli.media.video.writer import decoding_times
from swapcli.pipeline.video import job

FACE, AWAY = np.s_[:, 65:110, 65:105], np.s_[:, :, 200:]


@pytest.fixture
def swap(swapper):
    def run(clip, output=None, **options):
        (report,) = swapper.video(TARGET, [clip], output, options=VideoOptions(**options))
        if report.error:
            raise report.error
        return report.output

    return run


def assert_intact(clip, output, away=1.5):
    """A frame for every frame, at the same instant, changed on the face and nowhere else."""
    assert [frame.time for frame in clips.frames(output)] == pytest.approx(
        [frame.time for frame in clips.frames(clip)], abs=1e-3
    )
    difference = np.abs(clips.pictures(output) - clips.pictures(clip))
    assert difference[FACE].mean((1, 2, 3)).min() > 5
    assert difference[AWAY].mean() < away


@pytest.mark.parametrize(
    ("suffix", "codec", "pixels"),
    [
        ("mp4", "libx264", "yuv420p"),
        ("mov", "libx265", "yuv420p"),
        ("mkv", "ffv1", "bgr0"),
        ("webm", "libvpx-vp9", "yuv420p"),
        ("avi", "mpeg4", "yuv420p"),
        ("avi", "mjpeg", "yuvj422p"),
        ("avi", "libx264", "yuv420p"),
        ("gif", "gif", "rgb8"),
    ],
)
def test_containers(swap, collins, suffix, codec, pixels):
    clip = clips.write(
        f"in [1] 50%.{suffix}", clips.walk(collins), codec, pixels, options={"bf": "0"} if suffix == "avi" else {}
    )
    output = swap(clip)
    assert output == Path(f"in [1] 50%.swapped.{suffix}")
    assert_intact(clip, output)
    with av.open(clip) as before, av.open(str(output)) as after:
        assert after.streams.video[0].codec_context.name == before.streams.video[0].codec_context.name
    assert verify(output).synthetic
    assert (verify(output).credentials == "valid") == (suffix in ("mp4", "mov", "gif"))
    assert len(os.listdir()) == 2


@pytest.mark.parametrize(
    ("pixels", "crf", "stand_in", "encoder"),
    [
        ("yuv420p", None, "mpeg4", "mpeg4"),
        ("yuv420p", None, "an encoder that will not open", "libx264"),
        ("yuv420p", 12, "mpeg4", "libx264"),
        ("yuv420p10le", None, "mpeg4", "libx264"),
    ],
)
def test_nvenc_is_taken_only_where_it_works_and_loses_nothing(monkeypatch, pixels, crf, stand_in, encoder):
    monkeypatch.setitem(codecs._NVENC, "libx264", stand_in)
    original = codecs.Original("h264", None, av.VideoFrame(320, 240, pixels), Fraction(1, 25), Fraction(25))
    assert codecs.encoding_for(original, Path("a.mp4"), None, crf, nvenc=True).encoder == encoder


@pytest.mark.cuda
def test_an_mp4_made_on_a_gpu_is_intact(collins):
    clip = clips.write("in.mp4", clips.walk(collins))
    (report,) = Swapper(device="cuda").video(TARGET, [clip])
    assert_intact(clip, report.output)


def test_an_avi_with_reordered_frames_keeps_its_pace(swap, collins):
    output = swap(clips.write("in.avi", clips.walk(collins, 8)))
    assert np.diff([frame.time for frame in clips.frames(output)]) == pytest.approx([0.1] * 7)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_numbered_frames(swap, collins, suffix):
    Path("shot").mkdir()
    for number, picture in enumerate(clips.walk(collins, 3), 1001):
        Image.fromarray(picture).save(f"shot/{number}.{suffix}")
    swap(f"shot/%04d.{suffix}")
    assert sorted(os.listdir("shot.swapped")) == sorted(os.listdir("shot"))
    before, after = (np.array(Image.open(f"{folder}/1002.{suffix}")) for folder in ("shot", "shot.swapped"))
    assert np.array_equal(before[:, 200:], after[:, 200:])
    assert not np.array_equal(before, after)
    assert verify(f"shot.swapped/1002.{suffix}").synthetic
    movie = swap(f"shot/%04d.{suffix}", "shot.mp4", fps=12)
    assert [frame.time for frame in clips.frames(movie)] == pytest.approx([0, 1 / 12, 2 / 12])
    assert np.abs(clips.pictures(movie)[1] - after)[:, 200:].max() <= 3


def test_prores_keeps_its_profile_and_timecode(swap, collins):
    def stamp(output, stream):
        stream.metadata["timecode"] = "01:02:03:04"
        return []

    clip = clips.write(
        "in.mov", clips.walk(collins), "prores_ks", "yuv422p10le", 25, prepare=stamp, options={"profile": "lt"}
    )
    assert_intact(clip, swap(clip))
    for output, timecode in (("in.swapped.mov", "01:02:03:04"), (swap(clip, "late.mov", start=0.08), "01:02:03:06")):
        with av.open(str(output)) as result:
            video = result.streams.video[0]
            assert (video.codec_context.name, video.profile, video.metadata["timecode"]) == ("prores", "LT", timecode)


def test_drop_frame_timecode():
    assert shifted_timecode("00:00:59;29", 1, Fraction(30000, 1001)) == "00:01:00;02"
    assert shifted_timecode("00:09:59;29", 1, Fraction(30000, 1001)) == "00:10:00;00"


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize(
    "timing",
    [
        {"times": [0, 20, 500, 510, 700, 1900, 1910, 1920]},
        {"rate": "30000/1001"},
        {"times": list(range(2500, 3300, 100))},
    ],
)
def test_timestamps_are_kept_across_parts(swap, collins, monkeypatch, suffix, timing):
    monkeypatch.setattr(job, "_chunk_length", lambda *_: 2)
    monkeypatch.setattr(job, "PART", 4)
    clip = clips.write(f"in.{suffix}", clips.walk(collins, 8), **timing)
    assert_intact(clip, swap(clip))


@given(st.lists(st.integers(-500, 10**12), min_size=1, max_size=12, unique=True), st.integers(1, 3003))
def test_every_packet_is_decoded_in_turn_and_before_it_is_shown(shown, tick):
    times = decoding_times(shown, tick)
    assert times == sorted(set(times))
    assert all(decoded <= time for decoded, time in zip(times, shown, strict=True))
    assert decoding_times(sorted(shown), tick) == sorted(shown)


@pytest.mark.parametrize("count", [1, 2, 5, 6])
def test_a_part_too_short_for_the_encoders_decoding_times(swap, collins, monkeypatch, count):
    """With fewer than three frames, x265 takes them from uninitialised memory."""
    monkeypatch.setattr(job, "_chunk_length", lambda *_: 2)
    monkeypatch.setattr(job, "PART", 4)
    clip = clips.write("in.mp4", clips.walk(collins, count))
    output = swap(clip, codec="hevc")
    assert_intact(clip, output)
    with av.open(output) as written:
        delays = [(each.pts - each.dts) * each.time_base for each in written.demux(video=0) if each.size]
    assert 0 <= min(delays) <= max(delays) < 1


@pytest.mark.parametrize("degrees", [90, -90, 180])
def test_a_phones_rotation(swap, collins, degrees):
    stored = [np.rot90(picture, -degrees // 90) for picture in clips.walk(collins, 3)]
    clip = clips.write("in.mp4", stored, prepare=lambda output, stream: stream.set_display_rotation(degrees) or [])
    output = swap(clip)
    assert clips.frames(output)[0].rotation % 360 == degrees % 360
    assert np.rot90(np.abs(clips.pictures(output) - clips.pictures(clip)), degrees // 90, (1, 2))[FACE].mean() > 5


def test_wide_pixels(swap, collins):
    squeezed = [picture[:, ::2] for picture in clips.walk(collins, 3)]
    output = swap(clip := clips.write("in.mp4", squeezed, tags={"sample_aspect_ratio": Fraction(2)}))
    assert av.open(str(output)).streams.video[0].sample_aspect_ratio == 2
    assert np.abs(clips.pictures(output) - clips.pictures(clip))[:, 65:110, 32:52].mean() > 5


@pytest.fixture
def film(collins):
    def furnish(output, stream):
        output.metadata.update({"title": "Secret title", "location": "+48.85+002.29/", "comment": "Take 3"})
        second = Fraction(1, 1000)
        output.set_chapters(
            [
                {
                    "id": n + 1,
                    "start": n * 600,
                    "end": n * 600 + 600,
                    "time_base": second,
                    "metadata": {"title": f"Part {n}"},
                }
                for n in (0, 1)
            ]
        )
        sounds = [clips.tone(output, 1.2), clips.tone(output, 1.2, "flac", "deu", 880)]
        cues = clips.subtitles(output, [(100, 300, "Hello"), (500, 600, "Wörld")])
        Image.new("RGB", (16, 16)).save("cover.jpg")
        output.add_attachment("cover.jpg", "image/jpeg", Path("cover.jpg").read_bytes())
        return [*cues, *sounds[0](), *sounds[1]()]

    return clips.write("film.mkv", clips.walk(collins, 12), prepare=furnish)


def test_sound_subtitles_and_chapters_are_copied_but_not_place_or_cover(swap, film):
    output = swap(film)
    assert_intact(film, output)
    for kind in ("audio", "subtitle"):
        assert clips.packets(output, kind) == clips.packets(film, kind)
    with av.open(film) as before, av.open(str(output)) as after:
        assert after.chapters() == before.chapters()
        assert [stream.language for stream in after.streams.audio] == ["eng", "deu"]
        assert len(after.streams) == len(before.streams) - 1
        assert after.metadata["title"] == "Secret title"
    assert b"Take 3" in output.read_bytes()
    assert b"48.85" not in output.read_bytes()


@pytest.mark.parametrize(("output", "converted"), [("out.mp4", 1), ("out.webm", 3)])
def test_tracks_are_converted_only_where_the_container_demands(cli, film, output, converted):
    assert cli("video", film, "--source", TARGET, "-o", output).err.count("Converting") == converted
    with av.open(output) as result:
        cues = [cue.dialogue.decode() for packet in result.demux(subtitles=0) if packet.size for cue in packet.decode()]
    assert [cue for cue in cues if cue] == ["Hello", "Wörld"]
    for track in (0, 1):
        with av.open(output) as result:
            assert sum(frame.samples for frame in result.decode(audio=track)) / 48_000 == pytest.approx(1.2, abs=0.06)


def test_anonymising_drops_text(cli, film):
    assert "Subtitles, chapters and text tags are dropped" in cli("video", film, "-o", "out.mkv").err
    assert not any(text in Path("out.mkv").read_bytes() for text in (b"Secret", b"Hello", b"Part 1", b"Take 3"))
    assert clips.packets("out.mkv", "audio") == clips.packets(film, "audio")
    assert verify("out.mkv").synthetic


def test_all_streams_are_cut_at_the_same_instant(swap, film):
    start = clips.frames(film)[7].time
    output = swap(film, start=start - 0.01, end=start + 0.29)
    times = [frame.time for frame in clips.frames(output)]
    assert np.diff(times) == pytest.approx([0.1, 0.1])
    for kept, whole in zip(clips.packets(output, "audio"), clips.packets(film, "audio"), strict=True):
        time, data = kept[1]
        assert any(abs(when - start - (time - times[0])) < 0.002 for when, other in whole if other == data)
        assert kept[0][0] <= times[0] and kept[-1][0] < times[0] + 0.3
    assert clips.packets(output, "subtitle") == [[(times[0], "Wörld".encode())]]
    assert [chapter["metadata"]["title"] for chapter in av.open(str(output)).chapters()] == ["Part 1"]


@pytest.mark.parametrize(
    ("pixels", "size", "tags"),
    [
        ("yuv420p", clips.SIZE, (6, 1, 6, 6)),
        ("yuv420p", clips.SIZE, (1, 2, 1, 1)),
        ("yuv420p10le", clips.SIZE, (9, 1, 9, 18)),
        ("yuv420p10le", clips.SIZE, (9, 1, 9, 16)),
        ("yuv444p", (321, 177), (1, 1, 1, 1)),
    ],
    ids=["601", "709 full", "HLG", "PQ", "444 odd"],
)
def test_colour_is_kept(swap, collins, pixels, size, tags):
    names = ("colorspace", "color_range", "color_primaries", "color_trc")
    pictures = clips.walk(collins, 3, size=size)
    if tags[3] == 16:  # PQ codes the same scene darker and flatter
        pictures = [(picture * 0.45 + 35).astype(np.uint8) for picture in pictures]
    clip = clips.write("in.mp4", pictures, pixels=pixels, tags=dict(zip(names, tags, strict=True)))
    before, after = clips.frames(clip)[1], clips.frames(swap(clip))[1]
    for name in (*names, "width", "height"):
        assert getattr(after, name) == getattr(before, name)
    assert after.format.name == before.format.name
    for old, new in zip(Frame(before).planes(), Frame(after).planes(), strict=True):
        assert abs(np.mean(new[:, -40:].astype(int) - old[:, -40:])) < 0.3
    assert np.abs(Frame(before).overview().astype(int) - Frame(after).overview())[FACE[1:]].mean() > 5
    if tags[3] != 16:
        assert np.abs(Frame(before).overview().astype(int) - pictures[1]).mean() < 2.5


@given(
    st.sampled_from(["yuv420p", "yuv422p10le", "yuv444p", "nv12", "rgb24", "rgb48le", "gray"]),
    st.integers(0, 3),
    st.integers(0, 20),
    st.integers(0, 20),
)
def test_a_frame_changes_only_inside_its_box(pixels, turns, top, left):
    frame = Frame(
        av.VideoFrame.from_ndarray(np.full((50, 62, 3), 120, np.uint8), "rgb24").reformat(format=pixels), turns
    )
    (before, _), matte = frame.exact(), np.zeros(frame.shape[:2], np.uint8)
    before = before / full_scale(before)
    colour = torch.tensor(before[0, 0] + (0.2, 0.1, -0.1)).float().view(1, 3, 1, 1).expand(1, 3, 29, 29)
    matrix = window(np.array([left, top]) + 10.5, 29, np.array([1, 0]))
    paste_in_frames([frame], Patch(colour, F.pad(torch.ones(1, 1, 21, 21), (4,) * 4)), [matrix], [matte])
    after, _ = frame.exact()
    difference = after / full_scale(after) - before
    assert matte[difference.any(2)].all()
    np.testing.assert_allclose(difference[top + 10, left + 10], (0.2, 0.1, -0.1), atol=0.01)
    difference[max(top - 3, 0) : top + 24, max(left - 3, 0) : left + 24] = 0
    assert not difference.any()


@pytest.mark.parametrize("matte", ["matte.mkv", "matte.mov"])
def test_the_matte_covers_every_changed_pixel(swap, collins, matte):
    clip = clips.write("in.mkv", clips.walk(collins, 3), "ffv1")
    changed = (clips.pictures(swap(clip, matte=matte)) != clips.pictures(clip)).any(3)
    mask = clips.pictures(matte)[..., 0]
    assert changed.any()
    assert mask[changed].min() > 0
    assert mask.max() == 255
    assert not mask[AWAY].any()
    assert verify(matte).synthetic


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_cut_off_video_is_an_error(cli, collins, suffix):
    clip = clips.write(f"in.{suffix}", clips.walk(collins, 20), options={"g": "1"})
    os.truncate(clip, Path(clip).stat().st_size // 3)
    assert "cut off" in cli("video", clip, "--source", TARGET, code=1).err
    assert os.listdir() == [clip]


def test_a_playlist_is_not_followed(cli, collins):
    clips.write("other.mp4", clips.walk(collins, 2))
    Path("list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    assert "not a video" in cli("video", "list.mp4", code=1).err


@pytest.mark.parametrize(("suffix", "output"), [("avi", "out.avi"), ("mkv", "out.mkv"), ("mkv", "out.mp4")])
def test_tags_that_are_not_utf_8_do_no_harm(swap, collins, suffix, output):
    def name(container, stream):
        container.metadata["title"] = stream.metadata["title"] = "cafX"
        return []

    clip = Path(clips.write(f"in.{suffix}", clips.walk(collins, 2), "mpeg4", prepare=name))
    clip.write_bytes(clip.read_bytes().replace(b"cafX", b"caf\xe9"))
    assert not verify(clip).synthetic
    assert verify(swap(clip, output)).synthetic
    with av.open(output) as written:
        assert written.metadata["title"].startswith("caf")


@pytest.mark.parametrize(
    ("codec", "pixels", "tags"), [("libx264", "yuv420p", {"colorspace": 1}), ("ffv1", "bgr0", None)]
)
def test_mjpeg_keeps_the_colours_of_other_codings(swap, collins, codec, pixels, tags):
    clip = clips.write("in.mkv", clips.walk(collins, 2, ground=(40, 200, 60)), codec, pixels, tags=tags)
    assert_intact(clip, swap(clip, "out.avi", codec="mjpeg"), away=2)
