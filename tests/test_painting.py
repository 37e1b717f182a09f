"""How the new face is laid on the target: within its window, behind glasses, and in the target's colours."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from swapcli import Look, Swapper
from swapcli.examples import SOURCE, TARGET
from swapcli.generators.glasses import put_behind_glasses
from swapcli.generators.imaging import grey, pixel_grid, to_exposure
from swapcli.generators.scene import stage
from swapcli.generators.view import shown
from swapcli.generators.window import Window
from swapcli.networks.parser import Part
from swapcli.runtime import CPU


@pytest.fixture(scope="module")
def faces(swapper):
    """One with no glasses, and one with."""
    return [
        swapper.models.crop(picture.pixels, face) for picture, (face,) in map(swapper.models.read, (SOURCE, TARGET))
    ]


@pytest.fixture(scope="module")
def bespectacled(faces):
    """The first in thin dark rims, which the parser misses, with the lenses and the rims as masks."""
    bare = shown(faces[0])
    radius = (pixel_grid(128, CPU) - bare.mesh[0, [468, 473], :2, None, None]).norm(dim=1).amin(0)[None, None]
    lens, rim = radius < 0.17, (radius - 0.17).abs() < 0.01
    parts = torch.where(
        lens & (bare.parts[:, Part.EYE] < 0.5), torch.eye(len(Part))[Part.LENS, :, None, None], bare.parts
    )
    return replace(bare, image=bare.image * (1 - 0.9 * rim), parts=parts), lens & ~rim, rim


@given(st.lists(st.tuples(*[st.floats(-1.5, 1.5)] * 2), min_size=2, max_size=5), st.integers(8, 20))
def test_a_window_holds_every_point_of_the_mesh_that_is_in_the_crop(points, cells):
    mesh, grid = torch.tensor([points]), pixel_grid(16 * cells, CPU)
    window = Window.around(mesh, 16 * cells)
    inside, pixel = window.of(grid), 1 / (8 * cells)
    assert (mesh.clamp(-1, 1) > inside[..., 0, 0] - pixel).all()
    assert (mesh.clamp(-1, 1) < inside[..., -1, -1] + pixel).all()
    torch.testing.assert_close(window.fine(pixel_grid(64, CPU))[..., 3:-3, 3:-3], inside[..., 3:-3, 3:-3])
    torch.testing.assert_close(window.of(window.coarse(inside, 64)), window.of(pixel_grid(64, CPU)), atol=0.01, rtol=0)


def test_painting_the_window_equals_painting_the_whole_crop(swapper, faces, monkeypatch):
    mesh = swapper.models.generator
    source, target = mesh.identify(faces[:1]), faces[1]
    assert Window.around(target.mesh, target.size).span <= 12
    windowed = mesh.render(source, target, Look())
    monkeypatch.setattr(Window, "around", lambda meshes, size: Window(size))
    whole = mesh.render(source, target, Look())
    assert (windowed.colour - whole.colour).abs().max() < 0.05
    assert (windowed.alpha - whole.alpha).abs().max() < 0.05


def test_the_skin_beside_a_rim_is_painted_and_the_rim_is_not(swapper, bespectacled):
    target, _, rim = bespectacled
    before = stage(target, torch.zeros(1, 468, 3), swapper.models.generator.model.atlas).visible
    after = put_behind_glasses(target.image, target.parts, to_exposure(target.image), before, Window(128))
    ring = (before < 0.2) & (target.parts[:, [Part.SKIN, Part.LENS]].sum(1, keepdim=True) > 0.9) & ~rim
    assert after[ring].mean() > 0.6
    assert after[rim].mean() < 0.2


def test_the_new_face_takes_the_tint_of_the_targets_lenses(swapper, faces, bespectacled):
    (clear, lens, _), mesh = bespectacled, swapper.models.generator
    tinted, source = replace(clear, image=clear.image * (1 - 0.5 * lens)), mesh.identify([shown(faces[1])])
    first, second = (grey(mesh.render(source, each, Look()).colour)[lens].mean() for each in (clear, tinted))
    assert second < 0.65 * first


def test_the_nose_takes_its_shape_under_glasses_which_stay_in_place(swapper, bespectacled):
    target, _, rim = bespectacled
    scene = stage(target, torch.full((1, 468, 3), 0.03), swapper.models.generator.model.atlas)
    assert (scene.mesh - target.mesh[:, :468])[0, 6].min() > 0.02  # the bridge
    assert scene.flow.norm(dim=1, keepdim=True)[rim].max() < 0.003


@pytest.mark.parametrize("name", ["mesh", "transformer", "faceswapper"])
def test_a_black_and_white_target_gains_no_colour(faces, name):
    generator = Swapper(name, device="cpu").models.generator
    target = replace(faces[0], image=grey(faces[0].image).repeat(1, 3, 1, 1))
    colour = generator.render(generator.identify(faces[1:]), target, Look()).colour
    assert (colour - grey(colour)).abs().max() < 1 / 255
