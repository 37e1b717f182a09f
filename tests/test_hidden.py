"""A made-up person hides a face's tattoos too."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from swapcli import Look, Swapper
from swapcli.generators.hidden import to_be_hidden
from swapcli.generators.imaging import blur
from swapcli.generators.roughen import roughen
from swapcli.networks.parser import Part
from swapcli.resample import resized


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


@pytest.mark.parametrize("generator", ["mesh", "transformer"])
def test_a_mole_does_not_show_where_the_new_face_fades_out(shared, generator):
    swapper = Swapper(generator, device="cpu")
    plain = np.array(Image.open(shared / "data/portraits/f9.jpg").resize((400, 400)))
    (face,) = swapper.models.detector.find(plain)
    forehead = face.mesh[[10, 151], :2].mean(0).astype(int).tolist()
    mole = cv2.circle(np.zeros(plain.shape[:2], np.uint8), forehead, 2, 1, -1) > 0
    results = []
    for name, pixels in (("plain", plain), ("marked", np.where(mole[..., None], plain // 3 * 2, plain))):
        Image.fromarray(pixels).save(f"{name}.png")
        results.append(np.array(Image.open(swapper.swap("random:3", f"{name}.png").job.output)).mean(2))
    darkened = cv2.blur(results[0] - results[1], (3, 3))[cv2.dilate(mole.astype(np.uint8), np.ones((15, 15))) > 0]
    assert darkened.max() < 8


def test_only_a_hidden_face_loses_its_moles_and_it_keeps_its_eyes(swapper, faces):
    mesh, plain = swapper.models.generator, faces[0]
    column, row = ((plain.mesh[0, 425, :2] + 1) * plain.size / 2).long().tolist()
    mole, image = np.s_[..., row : row + 3, column : column + 3], plain.image.clone()
    image[mole] *= 0.7
    marked, identity = replace(plain, image=image), mesh.identify([plain])
    assert mesh.shaved(identity, marked) is marked
    hidden = mesh.shaved(identity, replace(marked, anonymous=True)).image
    assert hidden[mole].mean() > 0.95 * plain.image[mole].mean()
    eyes = resized(plain.parts[:, Part.EYE, None], plain.size) > 0.9
    assert ((hidden - image) * eyes).abs().max() < 0.02


def test_a_hidden_face_lends_the_strength_of_its_grain_and_not_the_pattern(swapper, faces):
    mesh = swapper.models.generator
    target = replace(faces[0], image=resized(faces[0].image, 256))
    layers = mesh.layers(mesh.identify([faces[1]]), target, Look())
    smooth, added = blur(layers.target, 0.03), {}
    for hidden in (False, True):
        roughen(swap := smooth.clone(), layers.target, layers.scene, mesh.model.atlas, layers.window, hidden=hidden)
        added[hidden] = (swap - smooth).ravel()
    assert 0.7 < added[True].std() / added[False].std() < 1.4
    assert torch.cosine_similarity(added[True], added[False], 0).abs() < 0.1
