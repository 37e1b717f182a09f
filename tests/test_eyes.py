"""Whose eyeballs a swap shows, and in whose colour."""

from dataclasses import replace

import pytest
import torch

from swapcli import Look, Swapper
from swapcli.faces.topology import IRISES
from swapcli.generators.eyes import cut_eyes
from swapcli.generators.imaging import pixel_grid, ramp
from swapcli.networks.parser import Part
from swapcli.runtime import CPU

LEFT, RIGHT = (iris[0] for iris in IRISES)
BLUE, BROWN = (0.3, 0.42, 0.55), (0.2, 0.1, 0.05)


def distance(crops, vertex, size=None):
    return (pixel_grid(size or crops.size, CPU) - crops.mesh[0, vertex, :2, None, None]).norm(dim=1, keepdim=True)


def irises(crops):
    return distance(crops, LEFT).minimum(distance(crops, RIGHT)) < 0.04


def with_irises(crops, colour):
    return replace(crops, image=torch.where(irises(crops), torch.tensor(colour)[:, None, None], crops.image))


def left_eye_behind(part, crops):
    there = distance(crops, LEFT, 128) < 0.14
    return replace(crops, parts=torch.where(there, torch.eye(len(Part))[part, :, None, None], crops.parts))


def test_a_source_lends_no_eyes_from_behind_lenses_and_never_just_one(swapper, faces):
    identify = swapper.models.generator.identify
    assert not identify([left_eye_behind(Part.LENS, faces[0])]).eyes[:, 3].any()
    one_hidden = identify([left_eye_behind(Part.HAIR, faces[0])]).eyes
    assert one_hidden[:, 3].max() > 0.9
    torch.testing.assert_close(one_hidden, one_hidden.flip(3))


def test_an_eye_in_shadow_gives_way_to_the_other(swapper, faces):
    identify, photo = swapper.models.generator.identify, faces[0]
    even = identify([photo]).eyes
    shaded = identify([replace(photo, image=photo.image * (1 - 0.6 * ramp(distance(photo, LEFT), 0.3, 0.15)))]).eyes
    assert (even - even.flip(3)).abs().mean() > 0.05
    torch.testing.assert_close(shaded, shaded.flip(3))


def test_a_turned_source_lends_no_eyeballs(faces):
    tone = torch.zeros(1, 3, 1, 1)
    frontal, turned = (cut_eyes(faces[0], tone, torch.tensor([way])) for way in ((0.0, 0, 1), (0.6, 0, 0.8)))
    assert frontal[:, 3].max() > 0.9
    assert not turned[:, 3].any()


@pytest.mark.parametrize("generator", ["mesh", "faceswapper"])
def test_eye_colour_is_the_sources_even_where_the_eyeballs_are_not(generator, faces):
    generator, target = Swapper(generator, device="cpu").models.generator, faces[0]

    def blueness(colour):
        source = left_eye_behind(Part.LENS, with_irises(target, colour))
        swap = generator.render(generator.identify([source]), target, Look()).colour
        return (swap[:, 2:] - swap[:, :1])[irises(target)].mean()

    assert blueness(BLUE) > blueness(BROWN) + 0.05


def test_nothing_in_front_of_an_eye_is_recoloured(swapper, faces):
    mesh, target = swapper.models.generator, left_eye_behind(Part.COVER, faces[0])
    source = mesh.identify([left_eye_behind(Part.LENS, with_irises(faces[0], BLUE))])
    with_colour, without = (mesh.render(each, target, Look()).colour for each in (source, replace(source, iris=None)))
    change = (with_colour - without).abs().amax(1, keepdim=True)
    assert change[distance(target, LEFT) < 0.1].max() < 0.005
    assert change[distance(target, RIGHT) < 0.1].max() > 0.05
