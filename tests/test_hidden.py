"""A made-up person hides a face's tattoos too."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from swapcli.generators.hidden import to_be_hidden
from swapcli.networks.parser import Part


def test_a_tattoo_does_not_show_on_a_made_up_person(swapper, collins):
    plain = np.array(collins.resize((400, 480)))
    (face,) = swapper.models.detector.find(plain)
    ink = cv2.drawMarker(np.zeros(plain.shape[:2], np.uint8), face.mesh[425, :2].astype(int).tolist(), 1, 1, 16, 4) > 0
    results = []
    for name, pixels in (("plain", plain), ("inked", np.where(ink[..., None], plain // 4, plain))):
        Image.fromarray(pixels).save(f"{name}.png")
        swapper.swap("random:3", f"{name}.png", f"{name}.hidden.png")
        results.append(np.array(Image.open(f"{name}.hidden.png"))[ink].mean())
    assert results[1] > 0.9 * results[0]


@pytest.mark.parametrize(
    ("part", "columns", "stays"),
    [(Part.COVER, np.s_[44:50], False), (Part.COVER, np.s_[:50], True), (Part.HAIR, np.s_[44:50], True)],
    ids=["a mark", "a stick held from outside", "a lock of hair"],
)
def test_only_an_island_counts_as_a_mark(faces, part, columns, stays):
    parts = faces[0].parts.clone()
    parts[0, :, 76:80, columns] = torch.eye(len(Part))[part, :, None, None]
    assert (to_be_hidden(replace(faces[0], parts=parts)).parts[0, part, 78, 47] == 1) == stays
