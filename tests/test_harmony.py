"""Whatever a network paints, the target's smile lines, shut lids and shadows show on the new face."""

from dataclasses import replace

import pytest
import torch

from swapcli import Look
from swapcli.faces.pose import lid_gaps
from swapcli.faces.topology import LEFT_EYE, MOUTH, RIGHT_EYE
from swapcli.generators.blend import blended
from swapcli.generators.correction import correction_of
from swapcli.generators.harmonise import harmonised, with_open_mouth, with_shut_lids
from swapcli.generators.imaging import average, blur, grey, pixel_grid
from swapcli.generators.polish import Polish
from swapcli.generators.roughen import roughen
from swapcli.generators.view import shown
from swapcli.networks.parser import Part
from swapcli.resample import sample
from swapcli.runtime import CPU


@pytest.fixture(scope="module")
def mesh(swapper):
    return swapper.models.generator


def drafted(mesh, source, target, output=0.0):
    layers = mesh.layers(mesh.identify([source]), shown(target), Look())
    return layers, correction_of(torch.zeros(1, 6, 96, 96) + output, layers.scene)


def inside(mesh, layers, region, margin=0):
    return (sample(mesh.model.atlas.depth(region, 128), layers.uv) > margin) * layers.scene.on_mesh


def error(layers, correction, where):
    """In all but the broad light."""
    difference = grey(layers.corrected(correction) - layers.target)
    return average((difference - average(difference, where)).square(), where).sqrt()


@pytest.mark.parametrize("order", [1, -1])
def test_smile_lines_come_and_go_with_the_targets_smile(mesh, faces, order):
    layers, draft = drafted(mesh, *faces[::order])
    finished, folds = harmonised(layers, draft, mesh.model), inside(mesh, layers, "folds", 0.03)

    def lines_apart(correction):
        difference = grey(layers.corrected(correction) - layers.target)
        return average((difference - blur(difference, 0.08)).square(), folds).sqrt()

    assert lines_apart(finished) < 0.8 * lines_apart(draft)


def test_a_beard_is_not_taken_for_smile_lines(mesh, faces):
    smiling, serious = faces
    below_lips = pixel_grid(smiling.size, CPU)[:, 1:] > smiling.mesh[0, 13, 1]
    whiskers = 0.3 * torch.rand(below_lips.shape, generator=torch.Generator().manual_seed(0))
    layers, draft = drafted(mesh, replace(smiling, image=torch.where(below_lips, whiskers, smiling.image)), serious)
    change = layers.corrected(harmonised(layers, draft, mesh.model)) - layers.corrected(draft)
    assert average(change.abs(), inside(mesh, layers, "folds")).max() < 0.005


def test_a_face_with_the_targets_smile_and_even_light_is_left_alone(mesh, faces):
    layers, draft = drafted(mesh, faces[0], faces[0])
    assert (layers.corrected(harmonised(layers, draft, mesh.model)) - layers.corrected(draft)).abs().max() < 0.02


def test_a_hard_shadow_keeps_its_edge(mesh, faces):
    face = faces[0]
    beside = pixel_grid(face.size, CPU)[:, :1] - face.mesh[0, 4, 0]
    layers, draft = drafted(mesh, face, replace(face, image=face.image * torch.where(beside > 0, 0.3, 1)))
    shade = ((layers.uv[:, :1] - 0.1).abs().lt(0.06) & layers.uv[:, 1:].abs().lt(0.2)).float()
    finished = harmonised(layers, draft, mesh.model)
    before, after = (average(grey(layers.corrected(each) - layers.target), shade) for each in (draft, finished))
    assert after.abs() < 0.6 * before


@pytest.mark.parametrize("exposure", [2, -2])
def test_gloss_and_soot_on_the_lips_are_taken_back(mesh, faces, exposure):
    layers, draft = drafted(mesh, faces[1], faces[1])
    lips = inside(mesh, layers, "mouth", -0.08)
    finished = harmonised(layers, draft.brightened(exposure * lips), mesh.model)
    assert 0 < average(grey(finished.shading[:, 1:]), lips) / exposure < 0.7


@pytest.mark.parametrize(("tint", "least", "most"), [((-0.3, 0.3, 0), 0, 0.4), ((0.3, -0.15, -0.15), 0.95, 1.05)])
def test_a_green_cheek_is_taken_back_and_a_rosy_one_stays(mesh, faces, tint, least, most):
    layers, draft = drafted(mesh, faces[0], faces[0])
    across, down = layers.uv.split(1, 1)
    cheek = ((across - 0.55).abs() < 0.2) * (down.abs() < 0.15) * layers.scene.on_mesh
    stained = draft.brightened(cheek * torch.tensor(tint)[:, None, None])
    red, green, _ = average(harmonised(layers, stained, mesh.model).shading[:, 1:], cheek).flatten()
    assert least < (red - green) / (tint[0] - tint[1]) < most


def test_a_network_cannot_blur_the_eyes(mesh, faces):
    layers, draft = drafted(mesh, faces[0], faces[0], torch.tensor([0, 0, -3.0, 0, 0, 0])[:, None, None])
    eyes = inside(mesh, layers, "eyes")
    assert error(layers, harmonised(layers, draft, mesh.model), eyes) < 0.5 * error(layers, draft, eyes)


def test_a_turned_heads_outer_cheek_has_the_targets_shading(mesh, faces):
    layers, draft = drafted(mesh, faces[1], faces[0], torch.tensor([0, 0, 0, 0.5, 0.5, 0.5])[:, None, None])
    turned = replace(layers, direction=torch.tensor([[0.7, 0, 0.7]]))
    across, down = layers.uv.split(1, 1)
    cheek = inside(mesh, layers, "face", 0.05) * (across.abs() > 0.7) * (down > 0) * (down < 0.3)

    def apart(layers, side):
        swap = layers.corrected(harmonised(layers, draft, mesh.model))
        return average(blur(grey(swap - layers.target), 0.025).abs(), cheek * (across * side > 0))

    assert apart(turned, 1) < 0.5 * apart(layers, 1)
    assert apart(turned, -1) == pytest.approx(apart(layers, -1), abs=1e-3)


def shut(points, *eyes):
    points = points.clone()
    for upper, lower in eyes:
        points[:, list(upper)] = points[:, list(lower)] - torch.tensor([0, 0.004, 0])
    return points


def test_the_far_eye_shuts_with_the_near_one_but_a_frontal_face_may_wink(faces):
    winking = shut(faces[0].mesh, LEFT_EYE)
    left, right = lid_gaps(winking)[0]
    assert left < 0.02 < 0.06 < right
    for side, both_shut in ((1, True), (-1, False)):
        turned = winking.clone()
        turned[..., 2] += side * 0.8 * turned[..., 0]
        assert bool(lid_gaps(turned).max() < 0.02) is both_shut


def test_a_narrow_eye_shuts_with_the_other(faces):
    narrow = faces[0].mesh.lerp(shut(faces[0].mesh, LEFT_EYE, RIGHT_EYE), 0.4)
    assert lid_gaps(narrow).min() > 0.05
    assert lid_gaps(shut(narrow, LEFT_EYE)).max() < 0.02


def test_no_bar_is_painted_across_the_nose_for_a_source_in_glasses(mesh, faces):
    stripes = torch.zeros(1, 6, 96, 96)
    stripes[:, 3:] = 0.3 * (torch.arange(96)[:, None] * 0.8).sin()

    def on_the_bridge(source):
        layers, draft = drafted(mesh, source, faces[0], stripes)
        across, down = layers.uv.split(1, 1)
        bridge = (across.abs() < 0.08) & ((down + 0.48).abs() < 0.15)
        return grey(harmonised(layers, draft, mesh.model).shading[:, 1:])[bridge].std()

    assert on_the_bridge(faces[1]) < 0.4 * on_the_bridge(faces[0])


def test_a_network_may_darken_the_eyes_but_not_wash_them_out(mesh, faces):
    def on_the_eyes(exposure):
        layers, draft = drafted(mesh, faces[0], faces[0], torch.tensor([0, 0, 0, *[exposure] * 3])[:, None, None])
        return average(grey(harmonised(layers, draft, mesh.model).shading[:, 1:]), inside(mesh, layers, "eyes"))

    assert on_the_eyes(-0.6) < -0.3
    assert 0 < on_the_eyes(0.6) < 0.25


def test_grey_hair_does_not_turn_blue(mesh, faces):
    layers, draft = drafted(mesh, faces[0], faces[0])
    above_eyes = (layers.uv[:, 1:] + 0.68).abs() < 0.12
    layers = replace(layers, face=torch.where(above_eyes, torch.tensor([0.5, 0.55, 0.62])[:, None, None], layers.face))

    def blueness(correction):
        red, _, blue = correction.shaded(layers.face, layers.window).split(1, 1)
        return (blue - red)[(layers.uv[:, 1:] + 0.7).abs() < 0.04].mean()

    assert abs(blueness(harmonised(layers, draft, mesh.model))) < 0.35 * blueness(draft)


def test_nothing_is_painted_on_shut_lids(mesh, faces):
    source, target = faces
    stripes = torch.zeros(1, 6, 96, 96)
    stripes[:, 3:] = torch.arange(96).sin()
    layers, draft = drafted(mesh, source, replace(target, mesh=shut(target.mesh, LEFT_EYE, RIGHT_EYE)), stripes)
    lids = inside(mesh, layers, "lids", 0.02)
    assert error(layers, with_shut_lids(layers, draft, mesh.model), lids) < 0.6 * error(layers, draft, lids)

    layers, draft = drafted(mesh, source, target, stripes)
    assert with_shut_lids(layers, draft, mesh.model) is draft


def shouting(face):
    mesh = face.mesh.clone()
    below = (mesh[..., 1] - mesh[:, 13, 1]).clamp(0, 0.01) * 100
    below[:, list(MOUTH[0])], below[:, list(MOUTH[1][1:-1])] = 0, 1
    mesh[..., 1] += 0.28 * below
    return replace(face, mesh=mesh)


def test_less_is_painted_around_a_shout(mesh, faces):
    def painted(target):
        layers, draft = drafted(mesh, faces[0], target, 0.3)
        kept, down = with_open_mouth(layers, draft).shading / draft.shading, layers.uv[:, 1:]
        return [kept[:, 1:2][(down - height).abs() < 0.05].nanmean() for height in (-0.3, 0.4)]

    assert painted(faces[1]) == [1, 1]
    eyes, mouth = painted(shouting(faces[1]))
    assert eyes == 1 and mouth < 0.5


def test_a_grimace_is_not_taken_for_the_targets_face_shape(mesh, faces):
    source, target = mesh.identify([faces[0]]), faces[1]
    model = mesh.model.shape
    code = 3 * torch.randn(1, 80, generator=torch.Generator().manual_seed(0))
    _, rotation, scale = model.encode(target.mesh)
    grimace = model.offsets(code) @ rotation * scale
    moves = [mesh.reshape(source, replace(target, mesh=target.mesh[:, :468] + each))[0] for each in (0, grimace)]
    undone = -((moves[1] - moves[0]) * grimace).sum() / grimace.square().sum()
    assert undone < 0.25


def test_blending_leaves_a_face_that_fits_its_picture_alone(mesh, faces):
    layers, draft = drafted(mesh, faces[0], faces[0])
    layers = replace(layers, face=layers.target)
    assert (layers.corrected(blended(layers, draft, mesh.model)) - layers.corrected(draft)).abs().max() < 0.005


@pytest.mark.parametrize(
    ("spoil", "most"),
    [
        (lambda face, inner: face * 0.75, 0.45),
        (lambda face, inner: face * torch.tensor([0.9, 1, 1.15])[:, None, None], 0.6),
        (lambda face, inner: face + 0.6 * grey(blur(face, 0.01) - blur(face, 0.1)), 0.7),
        (lambda face, inner: face * (0.6 + 0.4 * inner), 0.5),
    ],
    ids=["dull", "cold", "stark", "dark outline"],
)
def test_blending_takes_back_what_sets_a_face_apart(mesh, faces, spoil, most):
    layers, draft = drafted(mesh, faces[0], faces[0])
    layers = replace(layers, face=spoil(layers.target, 2 * blur(layers.scene.on_mesh, 0.04) - 1))

    def apart(correction):
        return average((layers.corrected(correction) - layers.target).abs(), layers.opacity).mean()

    assert apart(blended(layers, draft, mesh.model)) / apart(draft) < most


@pytest.fixture(scope="module")
def polish():
    return Polish(CPU)


def test_polishing_takes_out_blotches_and_leaves_a_real_face_alone(mesh, faces, polish):
    layers, draft = drafted(mesh, faces[0], faces[0])
    blotches = 2 * blur(torch.randn(1, 1, 128, 128, generator=torch.Generator().manual_seed(0)), 0.04)
    real, blotchy = (replace(layers, face=layers.target * (1 + each)) for each in (0, blotches))
    before = error(blotchy, draft, layers.opacity)
    assert error(blotchy, polish(blotchy, draft), layers.opacity) < 0.6 * before
    assert error(real, polish(real, draft), layers.opacity) - error(real, draft, layers.opacity) < 0.005


def mole_on(face):
    return ((pixel_grid(128, CPU) - face.mesh[0, 205, :2, None, None]).norm(dim=1, keepdim=True) < 0.035).float()


@pytest.mark.parametrize(("whose", "least", "most"), [("face", 0.7, 1.1), ("target", -0.2, 0.2)])
def test_polishing_keeps_the_sources_mole_and_leaves_out_the_targets(mesh, faces, polish, whose, least, most):
    layers, draft = drafted(mesh, faces[0], faces[0])
    mole, picture = mole_on(faces[0]), getattr(layers, whose)
    marked = replace(layers, **{whose: picture * (1 - 0.6 * mole)})
    before, after = (each.corrected(polish(each, draft)) for each in (layers, marked))
    assert least < average(grey(before - after), mole) / average(grey(0.6 * picture), mole) < most


def test_a_hidden_faces_mole_does_not_come_with_its_smile_lines(mesh, faces):
    layers, draft = drafted(mesh, faces[1], faces[0])
    mole = (pixel_grid(128, CPU) - layers.scene.mesh[0, 216, :2, None, None]).norm(dim=1, keepdim=True) < 0.03
    marked = replace(layers, target=layers.target * (1 - 0.6 * mole))

    def darkening(anonymous):
        plain, dark = (each.corrected(harmonised(each, draft, mesh.model, anonymous)) for each in (layers, marked))
        return average(grey(plain - dark), mole)

    assert darkening(anonymous=True) < 0.01
    assert darkening(anonymous=False) > 0.03


def test_smooth_skin_gets_its_pictures_grain_and_grainy_skin_no_more(mesh, faces):
    layers, _ = drafted(mesh, faces[0], faces[0])
    noise = 0.015 * torch.randn(1, 1, 128, 128, generator=torch.Generator().manual_seed(0))
    smooth = blur(layers.target, 0.03)
    cheek = blur(mole_on(faces[0]), 0.05)

    def added(swap, strength=1, where=cheek):
        roughen(rough := swap.clone(), smooth + noise, layers.scene, mesh.model.atlas, layers.window, strength)
        return average(grey(rough - swap).abs(), where) / noise.abs().mean()

    assert added(smooth) > 0.4
    assert added(smooth + noise) < 0.1
    assert added(smooth, strength=0.5) == pytest.approx(added(smooth) / 2, abs=0.01)
    assert added(smooth, where=faces[0].parts[:, Part.BROW, None] > 0.9) < 0.15  # or the target's brows would show
