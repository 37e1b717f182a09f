"""How the new face is laid on the target: within its window, behind glasses, and in the target's colours."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from swapcli import Look, Swapper
from swapcli.faces.glasses import PARSED, wear
from swapcli.generators.appearance import unwrap
from swapcli.generators.face_model import face_model
from swapcli.generators.glasses import put_behind_glasses
from swapcli.generators.imaging import blur, grey, pixel_grid, ramp, to_exposure
from swapcli.generators.rim import darken_rim
from swapcli.generators.scene import stage
from swapcli.generators.view import shown
from swapcli.generators.window import Window
from swapcli.networks.parser import Part
from swapcli.resample import resized, sample
from swapcli.runtime import CPU


@pytest.fixture(scope="module")
def bespectacled(faces):
    """The first in thin dark rims, which are found thicker than they are, with the lenses and the rims as masks."""
    bare = shown(faces[0])
    radius = (pixel_grid(128, CPU) - bare.mesh[0, [468, 473], :2, None, None]).norm(dim=1).amin(0)[None, None]
    lens, rim = radius < 0.17, (radius - 0.17).abs() < 0.01
    parts = wear(bare.parts.clone(), torch.cat([lens, (radius - 0.17).abs() < 0.035], 1)[PARSED].float())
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


def test_the_skin_beside_a_rim_is_painted_and_the_rim_is_not(swapper, faces, bespectacled):
    target, _, rim = bespectacled
    before = stage(target, torch.zeros(1, 468, 3), swapper.models.generator.model.atlas).visible
    after = put_behind_glasses(target.image, target.parts, to_exposure(target.image), before, Window(128))
    ring = (before < 0.2) & (faces[0].parts[:, Part.SKIN, None] > 0.9) & ~rim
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


def test_lamps_of_two_colours_leave_little_stain_on_a_source(swapper, faces):
    mesh, plain = swapper.models.generator, faces[0]
    lamps = (pixel_grid(plain.size, CPU)[:, 1:] * 9).sin() * torch.tensor([0.1, -0.1, 0])[:, None, None]
    lit = replace(plain, image=(plain.image * (1 + lamps)).clamp(0, 1))
    stain = resized((mesh.identify([lit]).texture - mesh.identify([plain]).texture)[:, 0], 64)
    assert ((stain - grey(stain)) * mesh.model.atlas.skin(64)).abs().mean() < 0.025


def flat(crops, colour=(0.7, 0.55, 0.45)):
    return replace(crops, image=torch.tensor(colour)[None, :, None, None].expand_as(crops.image).clone())


def with_turned_mesh(crops):
    turn = torch.linalg.matrix_exp(torch.tensor([[0, 0, -0.6], [0, 0, 0], [0.6, 0, 0]]))
    centre = crops.mesh.mean(1, keepdim=True)
    return replace(crops, mesh=(crops.mesh - centre) @ turn + centre)


def test_a_source_lends_its_nose_only_when_it_faces_the_camera(swapper, faces):
    mesh = swapper.models.generator
    bridge = mesh.model.atlas.uv[195][None, :, None, None]

    def ridge_carried(photo):
        lined = photo.image * (1 - 0.6 * ((pixel_grid(photo.size, CPU)[:, :1] - photo.mesh[0, 195, 0]).abs() < 0.012))
        plain, marked = (mesh.identify([each]).texture[:, 0] for each in (photo, replace(photo, image=lined)))
        return sample(plain - marked, bridge).mean()

    assert ridge_carried(with_turned_mesh(faces[0])) < 0.5 * ridge_carried(faces[0])  # the face model keeps a trace


def test_what_a_turned_nose_hides_does_not_show_as_a_crack(swapper, faces):
    mesh, frontal = swapper.models.generator, faces[0]
    turned, source = with_turned_mesh(frontal), mesh.identify([frontal])
    across, down = pixel_grid(source.texture.shape[-1], CPU)[0]
    far = (turned.mesh[0, 1, 0] - frontal.mesh[0, :, 0].mean()).sign()
    stained = replace(source, texture=source.texture - 3.0 * (((across * far - 0.2).abs() < 0.04) & (down.abs() < 0.1)))
    seen, hidden = (
        (mesh.render(source, each, Look()).colour - mesh.render(stained, each, Look()).colour).max()
        for each in (frontal, turned)
    )
    assert hidden < 0.3 * seen


def test_a_dark_face_that_is_made_lighter_keeps_dark_eyes(swapper, faces):
    mesh, light = swapper.models.generator, faces[0]
    source = mesh.identify([light])
    eyes = resized(light.parts[:, Part.EYE, None], light.size) > 0.5
    same, darker = (
        grey(mesh.render(replace(source, tone=source.tone - less), light, Look()).colour)[eyes].quantile(0.1)
        for less in (0, 1.3)
    )
    assert darker < 0.8 * same


def test_where_glasses_hid_the_source_the_fine_lines_are_the_targets(swapper, faces):
    mesh, target = swapper.models.generator, flat(faces[0])
    source = replace(mesh.identify(faces[1:]), resolution=target.size)
    stripes = 0.03 * (torch.arange(target.size) % 2 * 2 - 1)
    plain, lined = (mesh.render(source, replace(target, image=target.image + k * stripes), Look()) for k in (0, 1))
    kept = grey(lined.colour - plain.colour) / stripes
    beneath_eye, chin = (around(target, vertex, 0.03) for vertex in (230, 200))
    assert kept[beneath_eye].mean() > 0.5
    assert kept[chin].mean() < 0.1


def around(crops, vertex, radius):
    return (pixel_grid(crops.size, CPU) - crops.mesh[:, vertex, :2, None, None]).norm(dim=1, keepdim=True) < radius


def test_the_loose_hairs_of_a_fringe_are_not_copied(swapper, faces):
    model, photo = swapper.models.generator.model, faces[0]
    middle, above = photo.mesh[0, 151, 1], pixel_grid(128, CPU)[:, 1:]  # of the forehead
    hair, skin = torch.eye(len(Part))[[Part.HAIR, Part.SKIN], :, None, None]
    bare = torch.where(above < middle + 0.08, skin, photo.parts)
    trusted, doubted = (
        sample(unwrap(replace(photo, parts=parts), model).known, model.atlas.uv[151][None, :, None, None])
        for parts in (bare, torch.where(above < middle - 0.07, hair, bare))
    )
    assert doubted < 0.1 < 0.5 < trusted


def test_a_black_shadow_stays_on_the_new_face(swapper, faces):
    mesh, lit = swapper.models.generator, faces[0]
    shadow = around(lit, 50, 0.17) | around(lit, 280, 0.17)  # on both cheeks, so that it is not side light
    target = replace(lit, image=torch.where(shadow, 0.02, lit.image))
    colour = mesh.render(mesh.identify([lit]), target, Look()).colour
    assert grey(colour)[around(lit, 50, 0.05)].mean() < 0.1


def test_a_loose_hair_is_left_behind_and_a_mole_is_not(swapper, faces):
    mesh, clean = swapper.models.generator, faces[0]
    across, down = pixel_grid(clean.size, CPU).split(1, 1)
    temple = pixel_grid(128, CPU)[:, :1] < clean.mesh[0, 116, 0]
    clean = replace(clean, parts=torch.where(temple, torch.eye(len(Part))[Part.HAIR, :, None, None], clean.parts))

    def carried(vertex, length):
        x, y = clean.mesh[0, vertex, :2]
        mark = ((across - x).abs() < 0.01) & ((down - y).abs() < length)
        marked = mesh.identify([replace(clean, image=clean.image * (1 - 0.5 * mark))])
        return (mesh.identify([clean]).texture - marked.texture).max()

    assert carried(50, 0.06) < 0.4 * carried(426, 0.01)


def test_a_head_that_is_raised_further_than_the_sources_keeps_its_nostrils(swapper, faces):
    mesh, target = swapper.models.generator, faces[0]
    source = mesh.identify([target])
    under_nose = around(target, 2, 0.06)

    def contrast(lower):
        blank = replace(source, texture=0 * source.texture, direction=source.direction - torch.tensor([0, lower, 0]))
        return grey(mesh.layers(blank, target, Look(strength=0)).face)[under_nose].std()

    assert contrast(0.5) > 0.5 * grey(target.image)[under_nose].std() > 2 * contrast(0)


@pytest.mark.parametrize("generator", ["mesh", "faceswapper"])
def test_a_source_whose_mesh_fits_badly_still_gives_a_plausible_face(generator, faces):
    source, target = faces[:2]
    swap = Swapper(generator, device="cpu").models.generator
    # The mesh lies askew on the mouth, as it does in a profile.
    slip = ramp(source.mesh[..., 1:2], 0.1, 0.5) * torch.tensor([0.2, 0, 0])
    askew = replace(source, mesh=source.mesh + slip)
    model = face_model(CPU).shape
    assert model.encode(askew.mesh)[0].square().mean() > 5
    identity = swap.identify([askew])
    appearance = identity if generator == "mesh" else swap.draft(identity, target, Look()).appearance
    assert appearance.shape.square().mean() < 1


def test_a_face_that_fades_into_a_lit_jaw_gets_no_grey_band(swapper, faces):
    scene = stage(shown(faces[0]), torch.zeros(1, 468, 3), swapper.models.generator.model.atlas)
    scene, inner = replace(scene, visible=scene.on_mesh), blur(scene.on_mesh, 0.05)
    pale, ruddy = (torch.tensor(colour).view(1, 3, 1, 1) for colour in ((0.85, 0.78, 0.76), (0.76, 0.58, 0.52)))
    target = torch.lerp(ruddy / 2, pale, scene.on_mesh)
    after = torch.lerp(target, ruddy, ramp(inner, 0.5, 0.9) * scene.on_mesh)
    darken_rim(after, target, scene, Window(128))
    jaw = (scene.on_mesh > 0) & (pixel_grid(128, CPU)[:, 1:] > 0.3)
    assert grey(after)[jaw].min() > grey(ruddy) - 0.01
    assert (after[:, :1] - after[:, 2:])[jaw].min() > 0.8 * (0.76 - 0.52)


@pytest.mark.parametrize(("around", "rim"), [(0.1, 0.45), (0.9, 0.7)], ids=["dark", "bright"])
def test_a_darker_face_has_no_pale_rim_and_no_halo(swapper, faces, around, rim):
    crops = shown(faces[0])
    scene = stage(crops, torch.zeros(1, 468, 3), swapper.models.generator.model.atlas)
    scene = replace(scene, visible=scene.on_mesh)
    target = (around + (0.7 - around) * scene.on_mesh).repeat(1, 3, 1, 1)
    before = target - 0.25 * ramp(blur(scene.on_mesh, 0.05), 0.7, 0.9)
    darken_rim(after := before.clone(), target, scene, Window(128))
    jaw = (scene.on_mesh > 0) & (pixel_grid(128, CPU)[:, 1:] > 0.3)
    assert grey(before)[jaw].max() > 0.69
    assert grey(after)[jaw].max() == pytest.approx(rim, abs=0.03)
    assert (after - before).masked_select(scene.on_mesh == 0).abs().max() < 0.02
