"""Loose hairs and lettering on a source's face are left behind."""

import cv2
import numpy as np
import pytest
from PIL import Image

CHEEK, FOREHEAD, LOWER_LID, NOSE = 205, 151, 145, 203  # vertices


def lettered(pixels, mesh):
    """In a typeface that training does not use."""
    start = (mesh[CHEEK] - (12, 0)).astype(int).tolist()
    return cv2.putText(pixels.copy(), "stock photo", start, cv2.FONT_HERSHEY_SIMPLEX, 0.5, [255] * 3, 1, cv2.LINE_AA)


def with_a_hair(pixels, mesh):
    """From the hairline, over a brow and down past the nose."""
    along = np.linspace(0, 1, 30)[:, None]
    path = (mesh[FOREHEAD] - (0, 45)) * (1 - along) + mesh[NOSE] * along + np.sin(along * np.pi) * (9, 0)
    return cv2.polylines(pixels.copy(), [(path * 8).astype(np.int32)], False, (70, 50, 35), 1, cv2.LINE_AA, 3)


@pytest.mark.parametrize("mark", [lettered, with_a_hair])
def test_a_sources_marks_are_left_behind(swapper, collins, mark, monkeypatch):
    bare = np.array(collins.resize((400, 480), Image.Resampling.LANCZOS))
    Image.fromarray(bare).save("target.png")
    mesh = swapper.models.detector.find(bare)[0].mesh[:, :2]
    marked = mark(bare, mesh)
    marks = marked.astype(float) - bare
    marks[: int(mesh[LOWER_LID, 1]) + 8] = 0
    nearby = cv2.GaussianBlur(marks, (0, 0), 3)  # a swap moves things a little

    def swapped(source):
        Image.fromarray(source).save("source.png")
        return np.array(Image.open(swapper.swap("source.png", "target.png", "out.png", force=True).job.output), float)

    def share_carried():
        return ((swapped(marked) - swapped(bare)) * nearby).sum() / (marks * nearby).sum()

    assert abs(share_carried()) < 0.15
    monkeypatch.setattr(swapper.models, "clean", lambda photo: photo)
    assert share_carried() > 0.5


def test_a_bare_face_is_left_alone(swapper, faces):
    assert ((swapper.models.clean(faces[0]).image - faces[0].image).abs() > 0.05).float().mean() < 1e-3
