"""Glasses are found, thin ones too, and nothing else passes for them."""

import numpy as np
import pytest
import torch

from swapcli.faces.glasses import PARSED, wear
from swapcli.generators.cover import wears_glasses
from swapcli.generators.imaging import grey
from swapcli.networks.parser import Part
from swapcli.relay import Relay
from swapcli.resample import resized
from swapcli.training.label_glasses import BAND, labels_for
from swapcli.training.recipes.parser import GLASSES, glasses_in

BRIDGE = 168  # a vertex


@pytest.mark.parametrize(
    "spoil", [torch.clone, lambda image: resized(image, 96), lambda image: grey(image).repeat(1, 3, 1, 1) / 2]
)
def test_thin_glasses_are_found_in_poor_pictures_too(swapper, faces, spoil):
    bare, worn = (swapper.models.parser(spoil(face.image)) for face in faces)
    assert not bare[PARSED][:, Part.LENS].any()
    assert wears_glasses(worn) == 1
    assert min(side.sum() for side in worn[:, Part.LENS].chunk(2, 2)) > 60
    x, y = ((faces[1].mesh[0, BRIDGE, :2] + 1) * 64).int().tolist()
    assert worn[0, Part.COVER, y - 5 : y + 6, x].max() > 0.4
    torch.testing.assert_close(worn.sum(1), torch.ones(1, 128, 128))


@pytest.mark.parametrize("worn", [[0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 1, 0, 0]])
def test_glasses_that_go_on_in_a_clip_are_found_in_just_those_frames(swapper, faces, worn):
    parts = swapper.models.parser.follow(torch.cat([resized(faces[each].image, 192) for each in worn]), Relay())
    assert wears_glasses(parts).flatten().tolist() == worn


def test_a_lens_that_only_the_parser_sees_is_skin_but_dark_glasses_stay_cover(faces):
    parts, glasses = faces[0].parts.clone(), torch.zeros(1, 2, 48, 96)
    parts[..., 64:72, 44:56] = torch.eye(len(Part))[Part.LENS, :, None, None]
    assert wear(parts, glasses)[:, Part.SKIN, 64:72, 44:56].min() == 1
    parts[..., 52:68, 40:88], glasses[:, 0, 16:32, 24:72] = torch.eye(len(Part))[Part.COVER, :, None, None], 1
    assert wear(parts, glasses)[:, Part.COVER, 52:68, 40:88].min() == 1


def test_only_faces_that_leave_no_doubt_are_model_labelled(faces):
    parts = resized(faces[1].parts, 256)[0]
    chances = torch.zeros(256, 256)
    assert GLASSES not in labels_for(parts, chances[BAND])
    chances[100:140, 70:186] = 0.6
    assert labels_for(parts, chances[BAND]) is None
    chances[100:140, 70:186] = 0.99
    whole, frame = glasses_in(labels_for(parts, chances[BAND]))
    np.testing.assert_array_equal(whole, chances > 0.5)
    assert (frame[100, 128], frame[120, 128]) == (1, 0)
