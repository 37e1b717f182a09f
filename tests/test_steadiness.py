"""A swap that trembles is steadied; a blink and a change of light are not."""

from concurrent.futures import CancelledError
from dataclasses import replace

import pytest
import torch

from swapcli.examples import TARGET
from swapcli.faces.topology import GAPS
from swapcli.generators import view
from swapcli.generators.base import Patch
from swapcli.generators.deflicker import deflicker
from swapcli.generators.keys import glided, key_frames
from swapcli.networks.parser import Part
from swapcli.relay import Relay
from swapcli.resample import resized

FRAMES = 12


@pytest.fixture(scope="module")
def still(swapper):
    picture, (face,) = swapper.models.read(TARGET)
    crops = swapper.models.crop(picture.pixels, face)[[0] * FRAMES]
    return replace(crops, image=resized(crops.image, 128) * 0.6 + 0.1)


def chunks(crops, length):
    earlier = None
    for rows in (slice(start, start + length) for start in range(0, len(crops), length)):
        relay = Relay()
        if earlier:
            relay.follow(earlier)
        yield rows, replace(crops[rows], relay=relay)
        earlier = relay


def steadied(colour, crops, chunk=FRAMES):
    colour = colour.clone()
    for rows, some in chunks(crops, chunk):
        deflicker(Patch(colour[rows], colour[rows, :1]), some, some.relay)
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
    resting = replace(still[:9], relay=Relay())
    turning = replace(resting, mesh=resting.mesh + 0.005 * torch.arange(9).view(-1, 1, 1))
    assert torch.equal(view.shown(turning).mesh, turning.mesh[::4])
    assert len(view.shown(resting)) == 2


@pytest.mark.parametrize(("length", "apart"), [(1, 5), (3, 5), (6, 2), (9, 9)])
def test_a_steady_change_glides_on_across_chunks(still, length, apart):
    times = torch.arange(FRAMES, dtype=torch.float32)
    timed = replace(still, mesh=times.view(-1, 1, 1).expand_as(still.mesh))
    seen = [(key_frames(some, apart).mesh[:, 0, 0], some) for _, some in chunks(timed, length)]
    shown = torch.cat([glided(keys, some, "flow") for keys, some in seen])
    assert (shown - times).abs().max() <= 0.5  # a key is the frame nearest to its place
    assert shown.diff().min() > 0.5
    keys = torch.cat([keys for keys, _ in seen])
    assert keys.diff().max() <= apart
    assert len(keys) == 1 + sum(-(-(len(some) - (not some.relay.follows)) // apart) for _, some in seen)


@pytest.mark.parametrize("length", [3, FRAMES])
def test_something_that_crosses_the_face_for_one_frame_is_parsed(swapper, still, length):
    image, parser = still.image.clone(), swapper.models.parser
    image[7, :, 78:100, 30:100] = torch.tensor([0.1, 0.3, 0.8])[:, None, None]
    parts = torch.cat(
        [parser.follow(some.image, some.relay) for _, some in chunks(replace(still, image=image), length)]
    )
    covered = parts[:, Part.COVER, 82:96, 50:80].mean((1, 2))
    assert (covered > 0.5).tolist() == [frame == 7 for frame in range(FRAMES)]


def test_a_chunk_that_fails_leaves_the_next_one_nothing_to_wait_for(still):
    (_, first), (_, second) = chunks(still, 6)
    first.relay.close()
    with pytest.raises(CancelledError):
        second.relay.take("parts")
