"""The label, the content check, and staying on the user's machine."""

import os
import subprocess
import sys
from pathlib import Path

import c2pa
import numpy as np
import pytest
from cryptography import x509
from PIL import Image
from skimage import data

from swapcli import verify
from swapcli.errors import ContentRefusedError
from swapcli.examples import SOURCE, TARGET
from swapcli.media import content
from swapcli.media.picture import Picture, write_picture
from swapcli.media.signing import new_key


def test_verify_needs_every_file_labelled(cli, hopper):
    write_picture(Picture(np.array(hopper)), Path("ours.jpg"))
    assert "labelled as synthetic" in cli("verify", "ours.jpg").out
    found = cli("verify", "ours.jpg", TARGET, "missing.jpg", "--json", code=1).json
    assert [entry["synthetic"] for entry in found] == [True, False, False]


def test_a_changed_file_breaks_its_credentials(hopper):
    write_picture(Picture(np.array(hopper)), path := Path("a.jpg"))
    altered = bytearray(path.read_bytes())
    altered[-200] ^= 1
    path.write_bytes(altered)
    assert verify(path).credentials == "invalid"


def test_the_users_own_key_signs(cli, hopper, monkeypatch):
    Path("own.pem").write_bytes(key := new_key())
    monkeypatch.setenv("SWAPCLI_SIGNING_KEY", "own.pem")
    write_picture(Picture(np.array(hopper)), Path("a.png"))
    signature = c2pa.Reader("a.png").get_active_manifest()["signature_info"]
    assert int(signature["cert_serial_number"]) == x509.load_pem_x509_certificates(key)[0].serial_number
    Path("own.pem").write_text("no key")
    assert "own.pem" in cli("swap", "--example", code=1).err
    assert sorted(os.listdir()) == ["a.png", "own.pem"]


def test_the_local_key_is_private(hopper):
    write_picture(Picture(np.array(hopper)), Path("a.png"))
    assert Path(os.environ["SWAPCLI_CONFIG"], "signing.pem").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("command", ["swap", "progressive"])
@pytest.mark.parametrize("height", [512, 600], ids=["source", "target"])
def test_explicit_input_is_refused(cli, explicit_scores, command, height):
    explicit_scores(lambda picture: len(picture) == height)
    assert "explicit" in cli(command, SOURCE, TARGET, "--generator", "mesh", code=4).err
    assert not os.listdir()


@pytest.mark.parametrize(
    ("index", "score", "refused"),
    [(4, 0.51, True), (14, 0.66, True), (14, np.nan, True), (2, 0.3, False), (5, 0.99, False)],
)
def test_which_scores_refuse(monkeypatch, index, score, refused):
    scores = np.zeros(content.CLASSES)
    scores[index] = score
    monkeypatch.setattr(content, "scores", lambda picture, size=content.SIZE: scores)
    try:
        content.check_content(np.zeros((8, 8, 3), np.uint8), "a.jpg")
    except ContentRefusedError:
        assert refused
    else:
        assert not refused


def test_a_borderline_score_that_other_views_do_not_share_passes(monkeypatch):
    looks = iter([0.55, 0.2, 0.5, 0.1])
    monkeypatch.setattr(content, "scores", lambda *_: np.full(content.CLASSES, next(looks)))
    content.check_content(np.zeros((8, 8, 3), np.uint8), "a.jpg")
    assert not list(looks)


def test_the_real_check_sees_a_face_and_passes_a_coffee_cup():
    assert content.scores(np.array(Image.open(SOURCE)))[[1, 12]].max() > 0.5  # its two face classes
    assert content.scores(data.coffee())[list(content.THRESHOLDS)].max() < min(content.THRESHOLDS.values())


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_help_and_verify_import_no_torch():
    for arguments in (["--help"], ["swap", "--help"], ["verify", str(TARGET)]):
        script = f"import sys, swapcli.cli.app as a\ntry: a.run({arguments})\n"
        script += "finally: print('torch' in sys.modules); sys.exit()"
        assert run_python(script).endswith("False\n")


def test_the_command_ends_quietly_after_an_export_has_loaded_the_compiler():
    script = "import torch._dynamo, swapcli.cli.app as app; app.main()"
    ended = subprocess.run([sys.executable, "-c", script, "--version"], capture_output=True, text=True, check=True)
    assert ended.stdout.startswith("swapcli ")
    assert ended.stderr == ""


def test_a_swap_opens_no_socket_and_turns_telemetry_off(swapper):
    swapper.models.prepare()
    script = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
import swapcli
from swapcli.examples import SOURCE, TARGET
print(swapcli.Swapper().swap(SOURCE, TARGET).swapped.keys(), os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert run_python(script) == "dict_keys([1]) 1\n"
