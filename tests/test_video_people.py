"""Following people through a video, anonymising them, and carrying on after a stop."""

import errno
import os
import signal
import subprocess
import sys
import weakref
from pathlib import Path

import clips
import numpy as np
import pytest
from PIL import Image

from swapcli import VideoOptions, verify
from swapcli.examples import SOURCE, TARGET
from swapcli.faces import track
from swapcli.faces.mesh import Face, Mesher
from swapcli.media.video.frame import Frame
from swapcli.media.video.writer import VideoWriter
from swapcli.pipeline.video import job, render


def lossless(pictures, name="in.mkv"):
    return clips.write(name, pictures, "ffv1", "bgr0")


def changes(name="in"):
    """(T, H, W): how much each pixel changed."""
    return np.abs(clips.pictures(f"{name}.swapped.mkv") - clips.pictures(f"{name}.mkv")).max(3)


def test_frames_without_a_face_pass_through_and_a_newcomer_is_caught_from_the_first(cli, collins):
    entering = [clips.scene(*[(collins, 20, 110)] * (n >= 7), size=(640, 360)) for n in range(12)]
    (report,) = cli("video", lossless(entering), "--source", TARGET, "--json").json
    assert changes().any((1, 2)).tolist() == [False] * 7 + [True] * 5
    assert (report["frames"], report["untouched"]) == (12, 7)
    assert [(gap["first_frame"], gap["last_frame"]) for gap in report["unswapped"]] == [(0, 6)]


def test_no_face_at_all(cli):
    assert "no face" in cli("video", lossless([clips.scene()] * 3), "--source", TARGET, code=3).err
    assert os.listdir() == ["in.mkv"]


def test_the_swap_stays_on_the_person_across_a_cut_and_spares_a_portrait(cli, collins, hopper):
    first = [clips.scene((collins, 10 + n, 170), (hopper, 220, 100)) for n in range(6)]
    second = [clips.scene((hopper, 10, 170), (collins, 170 + n, 170), ground=(220, 200, 90)) for n in range(4)]
    lossless(first + second)
    assert [person["frames"] for person in cli("faces", "in.mkv", "--json", "-o", "people.jpg").json] == [10, 10]
    assert "left 1 other face" in cli("video", "in.mkv", "--source", "random:1").err
    left, right = changes()[..., :160].any((1, 2)), changes()[..., 160:].any((1, 2))
    assert left.tolist() == (~right).tolist() == [True] * 6 + [False] * 4
    for choice in (("--face", "2"), ("--like", TARGET)):
        cli("video", "in.mkv", "--source", "random:1", *choice, "--force")
        assert changes()[..., :160].any((1, 2)).tolist() == [False] * 6 + [True] * 4


def test_a_jump_cut_to_somebody_in_the_same_place(cli, collins, hopper):
    def framed(portrait, box):
        return clips.scene((portrait.crop(box), 30, 120), size=(640, 360))

    lossless([framed(collins, (30, 30, 170, 198))] * 7 + [framed(hopper, (25, 35, 175, 215))] * 4)
    cli("video", "in.mkv", "--source", "random:1")
    assert changes().any((1, 2)).tolist() == [True] * 7 + [False] * 4


@pytest.mark.parametrize("stride", [2, 16], ids=["as on a CPU", "batched as on a GPU"])
def test_people_crossing(cli, collins, hopper, monkeypatch, stride):
    monkeypatch.setattr(track, "frames_ahead", lambda _: stride)
    places = np.linspace(0, 300, 31)
    lossless([clips.scene((hopper, 300 - x, 160), (collins, x, 170), size=(448, 176)) for x in places])
    cli("video", "in.mkv", "--map", f"{SOURCE}=random:1")
    for changed, x in zip(changes(), places, strict=True):
        columns = np.flatnonzero(changed.any(0))
        assert x - 15 <= columns.min() and columns.max() <= x + 155


@pytest.fixture
def lose_face(monkeypatch):
    """Make the mesh find nothing in the frames at these times."""

    def lose(start, end):
        fit = Mesher.fit_each

        def failing(self, pictures, windows):
            return [
                Face(face.mesh, -9) if isinstance(picture, Frame) and start <= picture.time <= end else face
                for picture, face in zip(pictures, fit(self, pictures, windows), strict=True)
            ]

        monkeypatch.setattr(Mesher, "fit_each", failing)

    return lose


def test_a_short_loss_is_bridged_and_a_long_one_reported(cli, collins, lose_face):
    lose_face(0.25, 0.55)
    lose_face(0.95, 1.75)
    (report,) = cli("video", lossless(clips.walk(collins, 22)), "--source", TARGET, "--json").json
    assert (changes().sum((1, 2)) > 20_000).tolist() == [True] * 10 + [False] * 8 + [True] * 4
    assert report["unswapped"] == [{"person": 1, "first_frame": 10, "last_frame": 17, "start": 1.0, "end": 1.7}]


def test_anonymising_blurs_what_it_cannot_swap(cli, collins, lose_face):
    lose_face(0.35, 1.15)
    outcome = cli("video", lossless(clips.walk(collins, 15)), "--json")
    assert "anonymising" in outcome.err
    assert any(span["first_frame"] <= 4 and span["last_frame"] >= 11 for span in outcome.json[0]["blurred"])
    assert np.abs(np.diff(clips.pictures("in.swapped.mkv")[4:12, 65:110, 75:115], axis=2)).max() < 8


@pytest.mark.parametrize("left", [-76, 258])
def test_anonymising_blurs_a_bystander_who_is_half_out_of_the_frame(cli, collins, hopper, left):
    (report,) = cli("video", lossless([clips.scene((collins, left, 170), (hopper, 110, 110))] * 3), "--json").json
    edge = np.s_[:, 65:110, :12] if left < 0 else np.s_[:, 65:110, -12:]
    assert np.abs(np.diff(clips.pictures("in.mkv")[edge], axis=1)).max() > 20
    assert np.abs(np.diff(clips.pictures("in.swapped.mkv")[edge], axis=1)).max() < 8
    assert (0, 2) in [(span["first_frame"], span["last_frame"]) for span in report["blurred"]]


def test_anonymising_blurs_a_result_that_still_resembles(cli, collins, monkeypatch):
    monkeypatch.setattr(render, "SAME_PERSON", -1)
    (report,) = cli("video", lossless(clips.walk(collins, 3)), "--json").json
    assert [(span["first_frame"], span["last_frame"]) for span in report["blurred"]] == [(0, 2)]


def test_each_person_gets_their_own_stranger_across_clips(cli, collins, hopper, likeness):
    lossless([clips.scene((collins, 10, 170), (hopper, 170, 110))] * 3, "a.mkv")
    lossless(clips.walk(collins, 3), "b.mkv")
    first, second = cli("video", "a.mkv", "b.mkv", "--json").json
    assert first["people"]["1"] == second["people"]["1"] != first["people"]["2"]
    assert changes("a")[..., :160].any() and changes("a")[..., 160:].any()
    cli("video", "a.mkv", "--keep", SOURCE, "--force")
    assert not changes("a")[..., :160].any() and changes("a")[..., 160:].any()
    assert "--strength" in cli("video", "a.mkv", "--strength", "0.9", "--force", code=2).err


def test_content_is_checked_every_second_and_at_every_cut(cli, collins, explicit_scores):
    seen = []
    marked = [clips.scene((collins, 10, 170), ground=(100 + n, 100 + 120 * (n == 27), 100)) for n in range(32)]
    explicit_scores(lambda picture: bool(seen.append(int(picture[0, -1, 0]) - 100)))
    cli("video", lossless(marked), "--source", "random:1", "-o", "fine.mkv")
    assert {0, 27, 28, 31} <= set(seen)
    assert np.diff(sorted(seen)).max() <= 10
    explicit_scores(lambda picture: picture[0, -1, 1] > 200)
    assert "at 2.7 s" in cli("video", "in.mkv", "--source", "random:1", code=4).err
    assert sorted(os.listdir()) == ["fine.mkv", "in.mkv"]


def test_few_frames_are_held_at_once(cli, collins, monkeypatch):
    alive, most, make = weakref.WeakSet(), [], Frame.__init__

    def counted(self, *arguments):
        make(self, *arguments)
        alive.add(self)
        most.append(len(alive))

    monkeypatch.setattr(Frame, "__init__", counted)
    cli("video", lossless(clips.walk(collins, 2) + [clips.scene()] * 150), "--source", TARGET)
    assert max(most) < 70
    assert sorted(os.listdir()) == ["in.mkv", "in.swapped.mkv"]


def test_preview(cli, collins):
    assert cli("video", lossless(clips.walk(collins, 12)), "--source", TARGET, "--preview").out == "in.preview.jpg\n"
    before, after = np.hsplit(np.array(Image.open("in.preview.jpg")).astype(int), 2)
    assert before.shape == (4 * 176, 320, 3)
    assert np.abs(before - after)[65:110, 65:105].mean() > 5
    assert verify("in.preview.jpg").synthetic


def test_a_preview_shows_the_made_up_person_that_the_clip_gets(swapper, collins):
    clip = lossless(clips.walk(collins, 12))
    (preview,), (whole,) = (swapper.video(None, [clip], options=VideoOptions(preview=each)) for each in (True, False))
    assert preview.people == whole.people
    assert whole.people[1].startswith("random:")


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(job, "_chunk_length", lambda *_: 2)
    monkeypatch.setattr(job, "PART", 4)


KILLED = """
import os, signal
from swapcli.cli.app import run
from swapcli.media.video.writer import VideoWriter
from swapcli.pipeline.video import job
job._chunk_length, job.PART, add = lambda *_: 2, 4, VideoWriter.add
VideoWriter.add = lambda self, n, frame: os.kill(os.getpid(), signal.SIGKILL) if n == 6 else add(self, n, frame)
run(["video", "in.mp4", "--source", "random:1"])
"""


def test_a_killed_job_carries_on_to_the_same_result(cli, collins, small_parts):
    cli("video", clips.write("in.mp4", clips.walk(collins, 10)), "--source", "random:1", "-o", "whole.mp4")
    assert subprocess.run([sys.executable, "-c", KILLED], check=False).returncode == -signal.SIGKILL
    assert not Path("in.swapped.mp4").exists()
    assert cli("video", "in.mp4", "--source", "random:1", "--json").json[0]["resumed_at"] == 4
    assert np.array_equal(clips.pictures("in.swapped.mp4"), clips.pictures("whole.mp4"))
    assert sorted(os.listdir()) == ["in.mp4", "in.swapped.mp4", "whole.mp4"]


@pytest.mark.parametrize(
    ("stop", "code", "source", "resumed_at"),
    [
        (KeyboardInterrupt(), 130, "random:1", 4),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "random:1", 4),
        (KeyboardInterrupt(), 130, "random:2", 0),
    ],
)
def test_a_stopped_job_resumes_only_with_the_same_options(
    cli, collins, small_parts, monkeypatch, stop, code, source, resumed_at
):
    add = VideoWriter.add

    def stopping(self, index, frame):
        if index == 6:
            raise stop
        add(self, index, frame)

    with monkeypatch.context() as patch:
        patch.setattr(VideoWriter, "add", stopping)
        cli("video", lossless(clips.walk(collins, 8)), "--source", "random:1", code=code)
    assert not Path("in.swapped.mkv").exists()
    assert cli("video", "in.mkv", "--source", source, "--json").json[0]["resumed_at"] == resumed_at
    assert changes().any((1, 2)).tolist() == [True] * 8
