"""Loose hairs and lettering: a source's are left behind, and a target's hairs stay in front of the new face."""

import cv2
import numpy as np
import pytest
from PIL import Image

from swapcli.examples import TARGET

CHEEK, FOREHEAD, LOWER_LID, NOSE = 205, 151, 145, 203  # vertices


@pytest.fixture(scope="module")
def portrait(swapper, collins):
    """Pixels, and their mesh."""
    pixels = np.array(collins.resize((400, 480), Image.Resampling.LANCZOS))
    return pixels, swapper.models.detector.find(pixels)[0].mesh[:, :2]


def lettered(pixels, mesh, words, shade):
    """In a typeface that training does not use."""
    left, bottom = (mesh[CHEEK] - (12, 0)).astype(int).tolist()
    return cv2.putText(pixels.copy(), words, (left, bottom), cv2.FONT_HERSHEY_SIMPLEX, 0.5, [shade] * 3, 1, cv2.LINE_AA)


def with_a_hair(pixels, mesh):
    """From the hairline, down past the nose."""
    along = np.linspace(0, 1, 30)[:, None]
    path = (mesh[FOREHEAD] - (0, 45)) * (1 - along) + mesh[NOSE] * along + np.sin(along * np.pi) * (9, 0)
    return cv2.polylines(pixels.copy(), [(path * 8).astype(np.int32)], False, (70, 50, 35), 1, cv2.LINE_AA, 3)


def share_kept(swapper, portrait, marked, source, target):
    """How much of the marks below the eyes is in a swap. `source` or `target` is "photo.png", which bears them."""
    (clean, mesh), results = portrait, []
    Image.fromarray(clean).save("clean.png")
    for pixels in (clean, marked):
        Image.fromarray(pixels).save("photo.png")
        results.append(np.array(Image.open(swapper.swap(source, target, "out.png", force=True).job.output), float))
    marks = marked.astype(float) - clean
    marks[: int(mesh[LOWER_LID, 1]) + 8] = 0
    nearby = cv2.GaussianBlur(marks, (0, 0), 3)  # a swap moves things a little
    return ((results[1] - results[0]) * nearby).sum() / (marks * nearby).sum()


@pytest.mark.parametrize("mark", [lambda *face: lettered(*face, "stock photo", 255), with_a_hair])
def test_a_sources_marks_are_left_behind(swapper, portrait, mark, monkeypatch):
    assert share_kept(swapper, portrait, mark(*portrait), "photo.png", "clean.png") < 0.1
    monkeypatch.setattr(swapper.models.strays, "off_source", lambda photo: photo)
    assert share_kept(swapper, portrait, mark(*portrait), "photo.png", "clean.png") > 0.5


def test_a_targets_hair_stays_in_front_unless_they_are_to_be_hidden(swapper, portrait):
    assert share_kept(swapper, portrait, with_a_hair(*portrait), TARGET, "photo.png") > 0.7
    assert share_kept(swapper, portrait, with_a_hair(*portrait), "random:1", "photo.png") < 0.3


def test_a_targets_tattoo_is_not_put_back(swapper, portrait):
    assert share_kept(swapper, portrait, lettered(*portrait, "tattoo", 110), TARGET, "photo.png") < 0.3


def test_a_bare_face_is_left_alone(swapper, faces):
    cleaned = swapper.models.strays.off_source(faces[0])
    assert ((cleaned.image - faces[0].image).abs() > 0.05).float().mean() < 1e-3
