"""A swap that trembles is steadied; a blink and a change of light are not."""

from copy import copy
from dataclasses import replace
from functools import partial

import pytest
import torch

from swapcli.examples import TARGET
from swapcli.faces.topology import GAPS
from swapcli.generators import view
from swapcli.generators.base import Patch
from swapcli.generators.deflicker import deflicker
from swapcli.resample import resized

FRAMES = 12


@pytest.fixture(scope="module")
def still(swapper):
    picture, (face,) = swapper.models.read(TARGET)
    crops = swapper.models.crop(picture.pixels, face)[[0] * FRAMES]
    return replace(crops, image=resized(crops.image, 128) * 0.6 + 0.1)


def steadied(colour, crops, chunk=FRAMES):
    colour, trail = colour.clone(), None
    for rows in (slice(start, start + chunk) for start in range(0, FRAMES, chunk)):
        trail = deflicker(Patch(colour[rows], colour[rows, :1]), crops[rows], trail and partial(copy, trail))
    return colour


def test_trembling_is_damped_alike_however_the_frames_are_chunked(still):
    trembling = still.image + 0.03 * torch.randn(FRAMES, 1, 128, 128, generator=torch.Generator().manual_seed(0))
    steady = steadied(trembling, still)
    assert steady.diff(dim=0).std() < 0.25 * trembling.diff(dim=0).std()
    assert torch.allclose(steady, steadied(trembling, still, chunk=3), atol=1e-5)


def test_a_fade_does_not_lag(still):
    fading = replace(still, image=still.image + 0.015 * torch.arange(FRAMES).view(-1, 1, 1, 1))
    assert (steadied(fading.image, fading) - fading.image).mean().abs() < 0.002


def test_something_that_passes_does_not_drag_the_face_along(still):
    """All of the real picture rushes by, as a hand would, while the new face stays where its mesh is."""
    rushing = torch.stack([image.roll(7 * frame, 1) for frame, image in enumerate(still.image)])
    shown = steadied(still.image, replace(still, image=rushing))
    assert (shown - still.image)[..., 40:100, 40:88].abs().mean() < 0.005


def test_a_blink_shows_in_its_first_frame(still):
    upper, lower = GAPS[1]
    mesh = still.mesh.clone()
    mesh[6:, upper] = mesh[6:, lower]
    x, y = ((mesh[6, lower, :2] + 1) * 64).int().tolist()
    drawn = still.image.clone()
    drawn[6:] += 0.2
    shown = steadied(drawn, replace(still, mesh=mesh)) - still.image
    assert shown[6, 0, y, x] > 0.19
    assert shown[6, 0, y + 25, x] < 0.05


def test_the_networks_see_more_frames_of_a_face_that_moves(still):
    resting = replace(still[:9], consecutive=True)
    turning = replace(resting, mesh=resting.mesh + 0.005 * torch.arange(9).view(-1, 1, 1))
    assert torch.equal(view.shown(turning).mesh, turning.mesh[::4])
    assert len(view.shown(resting)) == 2
