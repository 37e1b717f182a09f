"""Many photos at once, whom to replace, and where results go."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from swapcli import read_pairs, verify
from swapcli.examples import SOURCE, TARGET
from swapcli.faces.mesh import Face
from swapcli.faces.recognise import SAME_PERSON
from swapcli.files import whole_file
from swapcli.outputs import name_outputs, reserved
from swapcli.pipeline import models


def test_the_example_pair_takes_the_sources_likeness(cli, likeness):
    cli("swap", "--example")
    assert likeness(TARGET, SOURCE) < SAME_PERSON < likeness("grace_hopper.swapped.jpg", SOURCE)


@pytest.mark.parametrize(
    "command",
    [
        ("swap", SOURCE, TARGET, "-o"),
        ("swap", SOURCE, TARGET, "--matte"),
        ("progressive", "-o"),
        ("faces", TARGET, "-o"),
    ],
)
def test_an_output_that_another_run_is_making_is_left_to_it(cli, command):
    with reserved([Path("out.png")], force=False):
        assert "another swapcli" in cli(*command, "out.png", "--force", code=1).err
    assert not os.listdir()


def test_one_bad_file_stops_nothing_and_a_rerun_skips(cli, hopper, collins, monkeypatch):
    for folder, image in (("a", hopper), ("b", collins)):
        Path(folder).mkdir()
        image.save(f"{folder}/same.jpg")
    Path("a/broken.jpg").write_text("not a picture")
    Path("a/._same.jpg").write_text("left by a Mac")
    reads, read = [], models.read_picture
    monkeypatch.setattr(models, "read_picture", lambda path: reads.append(path) or read(path))
    assert "2 swapped, 0 finished earlier, 1 failed" in cli("swap", SOURCE, "a", "b", "-o", "out", code=1).err
    assert reads.count(SOURCE) == 1
    assert sorted(os.listdir("out")) == ["same-2.swapped.jpg", "same.swapped.jpg"]
    hopper.save("a/broken.jpg")
    assert "1 swapped, 2 finished earlier, 0 failed" in cli("swap", SOURCE, "a", "b", "-o", "out").err
    assert cli("swap", TARGET, "a", "b", "-o", "out", code=1).err.count("exists already") == 3


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffSource;Target\r\n\r\nü s.jpg;t.jpg\r\n;\r\n".encode(),
        'Pairs for May\n target , SOURCE ,notes\n"t.jpg", ü s.jpg ,"a, b"\n'.encode(),
        "source\ttarget\nü s.jpg\tt.jpg".encode("utf-16"),
        "sep=;\nsource;target;output\nü s.jpg;t.jpg;\n".encode("cp1252"),
    ],
)
def test_pairs_as_spreadsheets_save_them(saved):
    Path("lists").mkdir()
    Path("lists/p.csv").write_bytes(saved)
    (pair,) = read_pairs("lists/p.csv")
    assert (pair.source, pair.target, pair.output) == (Path("lists/ü s.jpg"), Path("lists/t.jpg"), None)


def test_pairs_with_outputs(cli, hopper):
    hopper.save("t.jpg")
    Path("p.csv").write_text(f"source,target,output\n{SOURCE},t.jpg,named/one.png\nrandom:5,t.jpg,\n")
    assert [row["output"] for row in cli("swap", "--pairs", "p.csv", "-o", "out", "--json").json] == [
        "named/one.png",
        "out/t.swapped.jpg",
    ]
    cli("verify", "named/one.png", "out/t.swapped.jpg")
    Path("p.csv").write_text("source,target\nonly.jpg\n")
    assert "line 2" in cli("swap", "--pairs", "p.csv", code=1).err


def test_files_are_replaced_only_with_force_and_inputs_never(cli):
    shutil.copy(TARGET, "t.jpg")
    os.link("t.jpg", "alias.jpg")
    Path("out.jpg").write_text("precious")
    cli("swap", SOURCE, "t.jpg", "-o", "out.jpg", code=1)
    assert Path("out.jpg").read_text() == "precious"
    for name in ("t.jpg", "alias.jpg"):
        cli("swap", SOURCE, "t.jpg", "-o", name, "--force", code=2)
    cli("swap", SOURCE, "t.jpg", "-o", "m.png", "--matte", "m.png", code=2)
    assert Path("t.jpg").read_bytes() == TARGET.read_bytes()
    cli("swap", SOURCE, "t.jpg", "-o", "out.jpg", "--force")
    assert verify("out.jpg").synthetic


def test_a_failed_write_leaves_the_old_file_and_no_draft():
    Path("a.png").write_text("old")
    with pytest.raises(OSError, match=r"a\.png"), whole_file(Path("a.png")) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a.png", "old")]


@given(st.lists(st.sampled_from(["a", "A", "a-2", "a-3", "b.c"]), min_size=1))
def test_output_names_never_clash(stems):
    paths = name_outputs([f"{stem}.swapped.jpg" for stem in stems], "out")
    assert len({str(path).lower() for path in paths}) == len(stems)


@pytest.mark.parametrize(
    ("arguments", "changed"),
    [
        (["random:1", "group.png"], [True, False]),
        (["random", "group.png", "--face", "all"], [True, True]),
        (["random:1", "group.png", "--like", SOURCE], [False, True]),
        (["random:1", "group.png", "--face", "all", "--keep", TARGET], [False, True]),
        (["group.png", "--map", f"{SOURCE}={TARGET}"], [False, True]),
    ],
)
def test_choosing_faces(cli, hopper, collins, arguments, changed):
    group = np.hstack([hopper, collins])
    Image.fromarray(group).save("group.png")
    said = cli("swap", *arguments).err
    assert [
        bool(half[70:170, 60:140].any()) for half in np.hsplit(np.array(Image.open("group.swapped.png")) != group, 2)
    ] == changed
    assert ("left 1 other face" in said) == (not all(changed))


def test_the_largest_face_is_the_one_that_shows_most():
    outline = np.random.default_rng(0).uniform(0, 1, (478, 3))
    half_out, whole = Face(outline * 120 - (60, 0, 0), 9), Face(outline * 100 + 100, 9)
    assert half_out.area_in((300, 300)) < whole.area_in((300, 300))


def test_asking_for_somebody_who_is_not_there(cli):
    assert "no face is like" in cli("swap", SOURCE, TARGET, "--like", SOURCE, code=3).err
    assert "only 1" in cli("swap", SOURCE, TARGET, "--face", "2", code=3).err
    cli("swap", SOURCE, TARGET, "--face", "second", code=2)


def test_a_folder_of_source_photos(swapper, collins, likeness):
    Path("person").mkdir()
    collins.save("person/1.jpg")
    collins.transpose(Image.Transpose.FLIP_LEFT_RIGHT).resize((300, 360)).save("person/2.jpg")
    output = swapper.swap("person", TARGET).job.output
    assert swapper.sources.identity("person").texture.shape[1] == 2
    assert likeness(output, SOURCE) > SAME_PERSON


def test_made_up_people_follow_their_seed(cli, collins, likeness):
    collins.save("t.png")
    for name, seed in (("a", 7), ("b", 7), ("c", 8)):
        cli("swap", f"random:{seed}", "t.png", "-o", f"{name}.png")
    a, b, c = (np.array(Image.open(f"{name}.png")) for name in "abc")
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)
    assert "is now random:" in cli("swap", "random", "t.png", "-o", "d.png").err
    assert likeness("d.png", SOURCE) < 0.45
