"""One run over every generator, and `swapcli progressive`."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import clips
import numpy as np
import pytest
import torch
from PIL import Image

from swapcli import Choice, Look, Swapper, VideoOptions, runtime, verify
from swapcli.evaluation.judges import choose_judge
from swapcli.examples import SOURCE, TARGET
from swapcli.faces.crops import Crops
from swapcli.faces.pose import gaps
from swapcli.faces.topology import SIXTY_EIGHT
from swapcli.generators import compact
from swapcli.generators.colour import neutralising
from swapcli.generators.correction import correction_of
from swapcli.generators.imaging import pixel_grid
from swapcli.generators.moves import Moves
from swapcli.generators.restore import Restore
from swapcli.generators.sketch import Sketch
from swapcli.generators.view import shown
from swapcli.networks.parser import Part
from swapcli.resample import resized, sample

GENERATORS = ["mesh", "transformer", "faceswapper"]


def without_the_sketch(monkeypatch):
    monkeypatch.setattr(Sketch, "__call__", lambda *_: torch.zeros(1, 4, 2, 2))


def pixels(path):
    return np.array(Image.open(path)).astype(int)


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_swap_moves_likeness_to_the_source(generator, likeness):
    output = Swapper(generator, device="cpu").swap(TARGET, SOURCE, "out.png").job.output
    assert likeness(output, TARGET) > likeness(SOURCE, TARGET) + 0.15
    assert likeness(output, SOURCE) < 0.55


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_batch_renders_like_its_members(generator, collins, monkeypatch):
    swapper = Swapper(generator, device="cpu")
    models, identity = swapper.models, swapper.sources.identity("random:2")
    singles = [
        models.crop(image, models.detector.find(image)[0])
        for image in (np.array(collins), np.array(collins)[:, ::-1].copy())
    ]
    batch = Crops(
        *(torch.cat([getattr(each, name) for each in singles]) for name in ("image", "mesh", "parts", "inside"))
    )

    def check(tolerance):
        together = models.generator.render(identity, batch, Look())
        for colour, single in zip(together.colour, singles, strict=True):
            assert (models.generator.render(identity, single, Look()).colour - colour).abs().mean() < tolerance
        assert not together.alpha[..., [0, -1], :].any()
        assert not together.alpha[..., [0, -1]].any()

    # Rounding differs in a batch. The retoucher and the sketch follow gradients, which jump where that tips a ReLU.
    check(3e-4)
    without_the_sketch(monkeypatch)
    models.generator.retouch = lambda layers, draft, description: draft
    check(1e-5)


@pytest.mark.parametrize("generator", GENERATORS[1:])
def test_the_retoucher_adds_likeness(generator, likeness, monkeypatch):
    without_the_sketch(monkeypatch)
    swapper = Swapper(generator, device="cpu")

    def mean_likeness():
        """Both ways round, because on one pair the fixed rules can take back all that it adds."""
        pairs = (TARGET, SOURCE), (SOURCE, TARGET)
        return np.mean([likeness(swapper.swap(*pair, "out.png", force=True).job.output, pair[0]) for pair in pairs])

    retouched = mean_likeness()
    swapper.models.generator.retouch = lambda layers, draft, description: draft
    assert retouched > mean_likeness() + 0.01


@pytest.mark.parametrize("generator", GENERATORS[1:])
def test_the_sketch_adds_likeness_for_a_judge_that_had_no_part_in_it(generator, swapper, monkeypatch):
    compact, judge = Swapper(generator, device="cpu"), choose_judge("dlib", runtime.CPU)

    def embedded(path):
        picture, (face,) = swapper.models.read(path)
        return judge.embed(picture.rgb8(), face)

    def distance(name):
        pairs = enumerate([(SOURCE, TARGET), (TARGET, SOURCE)])
        swaps = [(source, compact.swap(source, target, f"{name}{n}.png").job.output) for n, (source, target) in pairs]
        return np.mean([np.linalg.norm(embedded(source) - embedded(output)) for source, output in swaps])

    sketched = distance("sketched")
    without_the_sketch(monkeypatch)
    assert sketched < distance("plain") - 0.005


@pytest.mark.parametrize("seed", range(4))
def test_the_sketchs_moves_are_mirrored_and_keep_the_smile(swapper, seed):
    model = swapper.models.generator.model
    moves = Moves(model, 64)
    pull = resized(torch.randn(2, 1, 8, 8, generator=torch.Generator().manual_seed(seed)), 64)
    moved = moves.limited(moves.along(pull))
    assert ((moved * pull).sum((1, 2, 3)) > 0).all()
    torch.testing.assert_close(moved, -moved.flip(3))
    across = sample(moved, model.atlas.uv.T.expand(2, -1, -1)[..., None])[:, 0]
    assert across.abs().max() > 0.02
    mesh = model.shape.mean + torch.nn.functional.pad(across, (0, 2))
    assert (gaps(mesh) - gaps(model.shape.mean[None]))[:, 3].abs().max() < 0.002


def test_a_clip_is_sketched_once_for_each_person_and_gains_likeness(collins, hopper, likeness, monkeypatch):
    both = Image.fromarray(np.hstack([collins, hopper]))
    clip = clips.write("in.mkv", [np.array(both)] * 12, "ffv1", "bgr0")
    swapper, sketch, tries = Swapper(device="cpu"), Sketch.__call__, []
    choice = Choice(mapping={SOURCE: TARGET, TARGET: SOURCE})

    def likenesses(name):
        list(swapper.video(None, [clip], name, choice=choice))
        last = clips.pictures(name)[-1].astype(np.uint8)
        return np.array([likeness(last, TARGET)[0], likeness(last, SOURCE)[1]])

    monkeypatch.setattr(Sketch, "__call__", lambda *arguments: tries.append(1) or sketch(*arguments))
    sketched = likenesses("sketched.mkv")
    assert len(tries) == 2
    without_the_sketch(monkeypatch)
    assert (sketched > likenesses("plain.mkv") + 0.01).all()


def test_a_made_up_person_is_not_sketched_and_is_still_one_person(likeness, monkeypatch):
    monkeypatch.setattr(Sketch, "__call__", lambda *_: pytest.fail("sketched"))
    swapper = Swapper(device="cpu")
    first, same, other = (
        swapper.swap(source, target, f"{n}.png").job.output
        for n, (source, target) in enumerate([("random:3", SOURCE), ("random:3", TARGET), ("random:4", TARGET)])
    )
    (alike,), (unlike,) = (likeness(pixels(each).astype(np.uint8), first) for each in (same, other))
    assert alike > unlike + 0.3


def test_a_face_that_is_to_be_hidden_is_not_blended(collins, monkeypatch):
    clip, swapper, blends = clips.write("in.mkv", [np.array(collins)] * 2, "ffv1", "bgr0"), Swapper(device="cpu"), []
    monkeypatch.setattr(compact, "blended", lambda layers, correction, model: blends.append(1) or correction)
    without_the_sketch(monkeypatch)
    list(swapper.video(None, [clip], "hidden.mkv"))
    swapper.swap("random", TARGET, "hidden.png")
    assert not blends
    list(swapper.video(TARGET, [clip], "swapped.mkv"))
    assert blends


def test_faceswappers_first_step_does_not_double_a_grimace(faces):
    generator, (source, target) = Swapper("faceswapper", device="cpu").models.generator, faces
    model, mesh = generator.mesh.model.shape, target.mesh.clone()
    _, rotation, scale = model.encode(mesh)
    grimace = model.offsets(3 * torch.randn(1, 80, generator=torch.Generator().manual_seed(0))) @ rotation * scale
    mesh[:, :468] += grimace
    draft = generator.draft(generator.identify([source]), replace(target, mesh=mesh), Look(0.01))
    assert ((draft.layers.scene.mesh - mesh[:, :468]) * grimace).sum().abs() < 0.1 * grimace.square().sum()


def test_a_shadow_across_the_source_is_restored_and_a_clean_source_is_spared(swapper):
    picture, (face,) = swapper.models.read(SOURCE)
    clean = swapper.models.crop(picture.pixels, face)
    band = (pixel_grid(clean.size, runtime.CPU)[:, 1:] - clean.mesh[0, 4, 1]).abs().lt(0.06)
    shadowed = replace(clean, image=clean.image * (1 - 0.5 * band))
    mesh, restore = swapper.models.generator, Restore(runtime.CPU)
    plain, spoilt = (mesh.identify([each]) for each in (clean, shadowed))

    def apart(first, second):
        return (resized(first.texture[0] - second.texture[0], 128) * restore.skin).square().mean().sqrt()

    assert apart(restore(spoilt), restore(plain)) < 0.65 * apart(spoilt, plain)
    assert apart(restore(plain), plain) < 0.3 * apart(restore(spoilt), spoilt)


def test_a_swap_works_where_the_caller_has_turned_gradients_off(swapper):
    """The retoucher and the sketch need them."""
    picture, (face,) = swapper.models.read(TARGET)
    generator, target = Swapper(device="cpu").models.generator, swapper.models.crop(picture.pixels, face)
    identity = generator.identify([target])
    with torch.inference_mode():
        inside = generator.render(identity, target, Look())
    torch.testing.assert_close(inside.colour, generator.render(identity, target, Look()).colour)


def test_a_first_swap_works_in_inference_mode():
    """In a new process, because tensors that are cached in that mode stay unfit for gradients."""
    script = "import torch, swapcli; from swapcli.examples import SOURCE, TARGET\n"
    script += "with torch.inference_mode(): swapcli.Swapper(device='cpu').swap(SOURCE, TARGET, 'out.png')"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert np.abs(pixels("out.png") - pixels(TARGET)).max() > 30


def test_the_training_stand_in_matches_the_real_render():
    """Training moves the picture by a network's flow, and a swap moves the mesh."""
    models = Swapper("mesh", device="cpu").models
    source, target = (models.crop(picture.pixels, face) for picture, (face,) in map(models.read, (TARGET, SOURCE)))
    mesh, target = models.generator, shown(target)
    identity = mesh.identify([source])
    layers = mesh.layers(identity, target, Look())
    output = torch.zeros(1, 6, 96, 96)
    output[:, :2] = resized(torch.randn(1, 2, 4, 4, generator=torch.Generator().manual_seed(0)), 96)
    correction = correction_of(output, layers.scene)
    real, unmoved = (mesh.draw(identity, target, Look(), each).colour for each in (correction, None))
    inner = layers.opacity.expand_as(real) > 0.9
    assert (layers.corrected(correction) - real)[inner].abs().mean() < 0.3 * (unmoved - real)[inner].abs().mean()


def test_a_beard_is_shaved_unless_the_source_has_one(swapper):
    picture, (face,) = swapper.models.read(SOURCE)
    mesh, clean = swapper.models.generator, swapper.models.crop(picture.pixels, face)
    x, y = pixel_grid(clean.size, runtime.CPU).split(1, 1)
    chin = (x - clean.mesh[0, 152, 0]).abs().lt(0.25) & (y - clean.mesh[0, 152, 1] + 0.06).abs().lt(0.11)
    whiskers = 0.3 * torch.rand(x.shape, generator=torch.Generator().manual_seed(0))
    bearded = replace(clean, image=torch.where(chin, whiskers, clean.image))
    assert mesh.shaved(mesh.identify([clean]), clean) is clean
    assert mesh.shaved(mesh.identify([bearded]), bearded) is bearded
    assert mesh.shaved(mesh.identify([clean]), bearded, strength=0) is bearded

    shaved = mesh.shaved(mesh.identify([clean]), bearded).image
    assert (shaved - clean.image).abs().mul(chin).sum() < 0.5 * (bearded.image - clean.image).abs().sum()
    assert torch.equal(shaved[..., : clean.size // 2, :], clean.image[..., : clean.size // 2, :])


def test_the_tint_of_a_sources_lenses_is_taken_out(swapper, monkeypatch):
    # A tint also passes for a coloured lamp, which would fade it where no lenses are seen.
    monkeypatch.setattr("swapcli.generators.appearance.neutralising", lambda *maps: (neutralising(*maps)[0], 1))
    picture, (face,) = swapper.models.read(SOURCE)
    clean = swapper.models.crop(picture.pixels, face)
    irises = clean.mesh[0, [468, 473], :2, None, None]
    lens = (pixel_grid(128, runtime.CPU) - irises).norm(dim=1).lt(0.14).any(0).float()[None, None]
    tinted = replace(
        clean, image=clean.image * (1 - resized(lens, clean.size) * torch.tensor([0.3, 0.2, 0])[:, None, None])
    )
    with_lenses = torch.lerp(clean.parts, torch.eye(len(Part))[Part.LENS, :, None, None], lens)
    mesh = swapper.models.generator

    def blue_cast(parts):
        before, after = (mesh.identify([replace(each, parts=parts)]).texture[0, 0] for each in (clean, tinted))
        around_eyes = mesh.model.atlas.depth("eyes", before.shape[-1])[0] > -0.1
        return (after - before)[::2].diff(dim=0)[around_eyes].mean().abs()

    assert blue_cast(with_lenses) < 0.5 * blue_cast(clean.parts)


def test_a_smiling_source_takes_the_line_of_a_closed_mouth(swapper):
    models, mesh = swapper.models, swapper.models.generator
    smiling, serious = (models.crop(picture.pixels, face) for picture, (face,) in map(models.read, (SOURCE, TARGET)))

    def mouth_line(image):
        """How much darker it is than the lips on either side."""
        upper, line, lower = sample(image, serious.mesh[:, [11, 13, 16], :2].mT[..., None]).mean(1).flatten()
        return (upper + lower) / 2 - line

    source = replace(mesh.identify([smiling]), resolution=serious.size)
    flat = replace(source, texture=0 * source.texture)
    unmoved = Look(strength=0)  # which keeps the target's shape
    assert mouth_line(mesh.layers(flat, serious, unmoved).face) > 0.5 * mouth_line(serious.image) > 0


def test_faceswapper_knows_the_source_as_one_vector():
    assert Swapper("faceswapper").sources.identity(SOURCE).shape == (1, 403 + 3 + 240 + 512 + 640)


def test_half_precision_gives_the_same_picture(monkeypatch):
    """The path that a GPU takes: networks in torch under autocast, instead of their exports."""
    Swapper("transformer", device="cpu").swap(SOURCE, TARGET, "full.png")
    make = runtime.Engine.__init__
    monkeypatch.setattr(runtime, "half_precision", lambda device, training=False: torch.float16)
    monkeypatch.setattr(
        runtime.Engine, "__init__", lambda *arguments, **more: make(*arguments, **more | {"export": False})
    )
    Swapper("transformer", device="cpu").swap(SOURCE, TARGET, "half.png")
    assert 0 < np.abs(pixels("full.png") - pixels("half.png"))[150:330, 180:350].mean() < 1.5


@pytest.mark.parametrize(
    ("command", "suffix"),
    [
        (("swap", TARGET, "in.png"), "png"),
        (("video", "in.mkv", "--source", "random:1", "--generator", "faceswapper"), "mkv"),
    ],
    ids=["photo", "video"],
)
def test_a_stand_in_for_a_gpu_gives_the_cpus_result(cli, collins, command, suffix):
    collins.save("in.png")
    clips.write("in.mkv", clips.walk(collins, 2), "ffv1", "yuv420p")
    stand_in = sys.executable, Path(__file__).with_name("stand_in.py")
    with subprocess.Popen([*stand_in, *command, "-o", f"gpu.{suffix}"]) as process:
        cli(*command, "--device", "cpu", "-o", f"cpu.{suffix}")
    assert process.returncode == 0
    apart = np.abs(clips.pictures(f"cpu.{suffix}") - clips.pictures(f"gpu.{suffix}"))[:, 65:110, 65:105].mean()
    assert 0 < apart < 2


@pytest.mark.cuda
@pytest.mark.parametrize("generator", GENERATORS)
def test_cuda_gives_the_cpus_result(generator, collins):
    clip = clips.write("in.mkv", clips.walk(collins), "ffv1", "bgr0")
    for device in ("cpu", "cuda"):
        swapper = Swapper(generator, device=device)
        swapper.swap(SOURCE, TARGET, f"{device}.png")
        list(swapper.video(TARGET, [clip], f"{device}.mkv", options=VideoOptions()))
    assert np.abs(pixels("cpu.png") - pixels("cuda.png"))[150:330, 180:350].mean() < 3
    assert np.abs(clips.pictures("cpu.mkv") - clips.pictures("cuda.mkv"))[:, 65:110, 65:105].mean() < 3


def test_show_correspondence(cli):
    cli("swap", "--example", "--generator", "transformer", "--show-correspondence")
    assert Image.open("grace_hopper.swapped.matches.png").size == (1152, 384)
    assert verify("grace_hopper.swapped.matches.png").synthetic
    assert (
        "transformer"
        in cli("swap", "--example", "--generator", "mesh", "--show-correspondence", "-o", "a.png", code=2).err
    )


@pytest.mark.parametrize("generator", GENERATORS)
def test_progressive_starts_untouched_and_grows_more_like_the_source(cli, collins, likeness, generator):
    collins.save("target.png")
    cli("progressive", TARGET, "target.png", "--steps", "4", "--generator", generator, "-o", "steps/")
    assert sorted(os.listdir("steps")) == ["1.png", "2.png", "3.png", "4.png"]
    assert np.array_equal(pixels("steps/1.png"), pixels("target.png"))
    cli("swap", TARGET, "target.png", "--generator", generator, "-o", "swap.png")
    assert np.abs(pixels("steps/4.png") - pixels("swap.png")).max() <= 1
    assert np.diff([likeness(f"steps/{n}.png", TARGET)[0] for n in range(1, 5)]).min() > 0


def test_the_strip_of_a_tight_portrait_stays_inside_it(cli, collins):
    collins.crop((25, 40, 175, 190)).save("tight.png")
    cli("progressive", TARGET, "tight.png", "--steps", "2", "--generator", "mesh", "-o", "strip.png")
    assert np.array_equal(pixels("strip.png")[:, :150], pixels("tight.png"))


def test_progressive_formats(cli):
    outcome = cli("progressive", "--steps", "3")
    assert "example pair" in outcome.err
    strip = Image.open(outcome.out.strip())
    assert strip.width == 3 * strip.height
    for name in ("a.gif", "a.mp4"):
        cli("progressive", "--steps", "3", "-o", name)
        first, _, last = clips.pictures(name)
        assert np.abs(first - pixels(TARGET)).mean() < 8
        assert np.abs(first - last)[230:280, 230:300].mean() > 5
    cli("verify", *os.listdir())


def test_fan_landmarks_with_the_real_library_and_local_weights(swapper, monkeypatch):
    library = pytest.importorskip("face_alignment", reason="needs the `fan` extra")
    from face_alignment.models.fan import FAN

    from swapcli.faces.fan import Fan

    # Untrained weights under the name that the library looks for, so that it downloads nothing.
    monkeypatch.setenv("TORCH_HOME", str(Path.cwd()))
    Path("hub/checkpoints").mkdir(parents=True)
    torch.manual_seed(0)
    torch.save(FAN(4).state_dict(), f"hub/checkpoints/{Path(library.api.models_urls['2DFAN-4']).name}")
    picture, (face,) = swapper.models.read(SOURCE)
    fan = Fan(runtime.CPU)
    points = fan.points(picture.pixels, face)
    assert np.abs(points - face.mesh[1, :2]).max() < face.size
    monkeypatch.setattr(fan, "points", lambda *_: points)
    np.testing.assert_allclose(fan.adjust(picture.pixels, replace(face)).mesh[SIXTY_EIGHT, :2], points, atol=0.05)
