"""`swapcli train`, on a handful of faces made from the example portraits."""

import os
import resource
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from swapcli import verify
from swapcli.examples import SOURCE, TARGET
from swapcli.networks.faceswapper import compact_encoder
from swapcli.runtime import CPU
from swapcli.training import loop
from swapcli.training.catalogue import recipe_class
from swapcli.training.dataset import FaceSet
from swapcli.training.edgeface import EdgeFace
from swapcli.training.fit_sketch import fit_sketch
from swapcli.training.recipe import Settings
from swapcli.training.recipes.inventor import InventorRecipe
from swapcli.training.recipes.parser import ParserRecipe
from swapcli.training.recipes.polisher import PolisherRecipe
from swapcli.training.sources import list_photos
from swapcli.training.trainer import Trainer
from swapcli.training.traits import fit_traits
from swapcli.weights.store import open_weights, shipped


@pytest.fixture(scope="session")
def root(tmp_path_factory, hopper, collins):
    """The same six photos in CelebA's layout, as a folder of people, and with labels."""
    root = tmp_path_factory.mktemp("data")
    photos = [(person, image.rotate(angle)) for person, image in enumerate((hopper, collins)) for angle in (-6, 0, 6)]
    labels = np.zeros((240, 200), np.uint8)
    labels[60:170, 60:140] = 1
    for number, (person, image) in enumerate(photos):
        for path, picture in (
            (f"celeba/img_align_celeba/{number}.jpg", image),
            (f"people/{person}/{number}.jpg", image),
            (f"labelled/images/{number}.jpg", image),
            (f"labelled/labels/{number}.png", Image.fromarray(labels)),
        ):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            picture.save(root / path)
    (root / "celeba/identity_CelebA.txt").write_text("".join(f"{n}.jpg {n}\n" for n in range(6)))
    (root / "celeba/list_eval_partition.txt").write_text("".join(f"{n}.jpg {int(n == 5)}\n" for n in range(6)))
    (root / "people/0/corrupt.jpg").write_text("not a picture")
    Image.new("RGB", (99, 99)).save(root / "people/1/faceless.png")
    return root


@pytest.fixture
def parser_run(root):
    return ["train", "--data", str(root / "labelled"), "--model", "parser", "--batch", "2"]


def tensors(run):
    return open_weights(f"{run}/weights.safetensors").tensors()


def assert_same_weights(first, second):
    torch.testing.assert_close(tensors(first), tensors(second), atol=0, rtol=0)


@pytest.mark.parametrize("model", ["faceswapper", "transformer"])
def test_a_generator_trains_continues_and_swaps(cli, root, model):
    command = ("train", "--data", "celeba", "--root", root, "--model", model, "--batch", "2", "-o", "run")
    cli(*command, "--steps", "1")
    first = tensors("run")
    assert "Resuming at step 1" in cli(*command, "--steps", "3").err
    assert any(not torch.equal(value, first[name]) for name, value in tensors("run").items())
    (record,) = open_weights("run/weights.safetensors").card.training
    assert (record["samples"], record["departures"], record["data"][:7]) == (6, {"batch": 2}, "5 faces")
    assert str(root) not in str(record)
    assert [event.step for event in EventAccumulator("run").Reload().Scalars("loss/identity")] == [1, 2, 3]
    assert verify("run/samples.jpg").synthetic
    cli("swap", SOURCE, TARGET, "--weights", "run/weights.safetensors", "-o", "out.png")
    assert np.abs(np.array(Image.open("out.png")).astype(int) - Image.open(TARGET))[230:280, 230:300].mean() > 5


def test_the_retoucher_trains_on_frozen_generators(cli, root):
    command = ("train", "--data", root / "people", "--model", "retoucher", "--batch", "2", "--init", "shipped")
    cli(*command, "--steps", "3", "-o", "run")
    before = shipped("retoucher").tensors()
    assert tensors("run").keys() == before.keys()
    assert all(not torch.equal(value, before[name]) for name, value in tensors("run").items() if value.ndim > 1)
    assert "not a generator's" in cli("swap", SOURCE, TARGET, "--weights", "run/weights.safetensors", code=2).err


@pytest.mark.parametrize(("model", "term"), [("restorer", "restoration"), ("spotter", "invented")])
def test_the_restorer_and_the_spotter_learn_even_from_single_photos(cli, root, model, term):
    cli("train", "--data", "celeba", "--root", root, "--model", model, "--batch", "2", "--steps", "12", "-o", "run")
    losses = [event.value for event in EventAccumulator("run").Reload().Scalars(f"loss/{term}")]
    assert np.mean(losses[-3:]) < np.mean(losses[:3])
    assert tensors("run").keys() == shipped(model).tensors().keys()


def test_the_polisher_learns_to_mend_a_batch_of_faulty_faces(cli, root):
    cli("train", "--data", "celeba", "--root", root, "--model", "polisher", "--batch", "2", "--steps", "1", "-o", "run")
    assert tensors("run").keys() == shipped("polisher").tensors().keys()

    settings = Settings("celeba", "polisher", root=root)
    recipe = PolisherRecipe(FaceSet(list_photos("celeba", root), CPU), settings, CPU)
    batch = torch.utils.data.default_collate([recipe.example(np.random.default_rng(seed)) for seed in range(2)])
    trainer = Trainer(recipe, rate=0.02)
    losses = [trainer.advance(dict(batch), last_step=100)["polish"] for _ in range(25)]
    assert losses[-1] < 0.9 * losses[0]


def test_the_inventor_learns_the_detail_of_a_batch_of_faces(cli, root):
    cli("train", "--data", "celeba", "--root", root, "--model", "inventor", "--batch", "2", "--steps", "1", "-o", "run")
    assert tensors("run").keys() == shipped("inventor").tensors().keys()

    settings = Settings("celeba", "inventor", root=root)
    recipe = InventorRecipe(FaceSet(list_photos("celeba", root), CPU), settings, CPU)
    batch = torch.utils.data.default_collate([recipe.example(np.random.default_rng(0))])
    trainer = Trainer(recipe, rate=0.02)
    losses = [trainer.advance(dict(batch), last_step=100)["roughness"] for _ in range(30)]
    assert losses[-1] < 0.9 * losses[0]


def test_the_optician_learns_from_the_parsers_labels(cli, root):
    command = ("train", "--model", "optician", "--batch", "2", "--steps", "12", "--data")
    cli(*command, root / "labelled", "-o", "run")
    losses = [event.value for event in EventAccumulator("run").Reload().Scalars("loss/glasses")]
    assert np.mean(losses[-3:]) < np.mean(losses[:3])
    assert tensors("run").keys() == shipped("optician").tensors().keys()
    assert "the optician needs labels" in cli(*command, root / "people", "-o", "other", code=2).err


@pytest.mark.parametrize(
    ("model", "choices", "terms"),
    [
        (
            "faceswapper",
            {"recognizer": "encoder"},
            {"identity", "reconstruction", "background", "style", "adversarial", "r1"},
        ),
        ("transformer", {"perceptual": "untrained"}, {"feature", "adversarial", "perceptual", "contextual"}),
    ],
)
def test_a_paper_preset_takes_a_step(root, model, choices, terms):
    torch.manual_seed(0)
    faces = FaceSet(list_photos("celeba", root), CPU)
    recipe = recipe_class(model, "paper")(faces, Settings("celeba", model, "paper", **choices), CPU)
    trainer = Trainer(recipe, recipe.plan.rate)
    trained = {
        name: weight for name, weight in trainer.phases.named_parameters() if weight.requires_grad and weight.ndim > 1
    }
    before = {name: weight.detach().clone() for name, weight in trained.items()}
    losses = trainer.advance(
        torch.utils.data.default_collate([recipe.photo("source", 0) | recipe.photo("target", 4)]), 1
    )
    assert set(losses) == terms | {"critic"}
    assert all(value > 0 for value in losses.values())
    assert [name for name, weight in trained.items() if torch.equal(weight, before[name])] == []


def test_a_paper_preset_never_departs_silently(cli, root):
    assert "--recognizer" in cli("train", "--data", "celeba", "--root", root, "--preset", "paper", code=2).err


def test_the_encoder_is_distilled_from_an_onnx_model(cli, root, hopper):
    teacher = compact_encoder().eval()
    torch.onnx.export(teacher, (torch.zeros(1, 3, 112, 112),), "teacher.onnx", dynamo=False)
    command = ("train", "--data", root / "people", "--model", "encoder", "--recognizer", "teacher.onnx")
    assert "Skipped 2 of 8" in cli(*command, "--steps", "2", "--batch", "4", "--init", "shipped").err
    assert "only from a MobileFaceNet" in cli(*command, "--model", "witness", code=2).err
    assert len(open_weights("runs/encoder/weights.safetensors").card.training) > 1
    cli("swap", SOURCE, TARGET, "--like", TARGET, "--recognizer", "runs/encoder/weights.safetensors")


KILLED_WHILE_SAVING = """
import os, signal, sys, torch
from swapcli.cli.app import run
from swapcli.training import loop
loop.SECONDS_BETWEEN_CHECKPOINTS, save = 0, torch.save
def dying(state, file):
    if state["step"] == 3:
        file.write(b"half a checkpoint")
        file.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    save(state, file)
torch.save = dying
run(sys.argv[1:])
"""


def test_a_run_killed_while_saving_resumes_to_the_same_weights(cli, parser_run):
    cli(*parser_run, "--steps", "4", "-o", "whole")
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_SAVING, *parser_run, "--steps", "4", "-o", "run"], check=False
    )
    assert killed.returncode == -signal.SIGKILL
    assert "Resuming at step 2" in cli(*parser_run, "--steps", "4", "-o", "run").err
    assert_same_weights("run", "whole")
    assert not list(Path("run").glob(".swapcli*"))


def test_a_generator_and_its_critic_resume_to_the_same_weights(cli, root, monkeypatch):
    command = ("train", "--data", root / "people", "--model", "transformer", "--batch", "1", "--steps", "3")
    cli(*command, "-o", "whole")
    advance = Trainer.advance
    with monkeypatch.context() as patch:
        patch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(Trainer, "advance", lambda self, *rest: sys.exit(9) if self.step == 2 else advance(self, *rest))
        cli(*command, "-o", "run", code=9)
    cli(*command, "-o", "run")
    assert_same_weights("run", "whole")


def test_resuming_with_other_data_or_settings_is_refused(cli, parser_run, root, hopper):
    cli(*parser_run, "--steps", "1")
    assert "seed = 0, not 5" in cli(*parser_run, "--steps", "2", "--seed", "5", code=2).err
    for kind in ("images", "labels"):
        Path("fewer", kind).mkdir(parents=True)
        for path in sorted((root / "labelled" / kind).iterdir())[:2]:
            os.link(path, Path("fewer", kind, path.name))
    assert "data = 6 faces" in cli(*parser_run, "--steps", "2", "--data", "fewer", code=2).err


def test_a_nan_loss_stops_the_run_and_keeps_the_last_state(cli, parser_run, monkeypatch):
    cli(*parser_run, "--steps", "1", "-o", "run")
    saved, losses = Path("run/checkpoint.pt").read_bytes(), ParserRecipe.losses
    monkeypatch.setattr(
        ParserRecipe, "losses", lambda self, batch: losses(self, batch) | {"face": torch.tensor(torch.nan)}
    )
    assert "the face loss is not finite at step 2" in cli(*parser_run, "--steps", "3", "-o", "run", code=1).err
    assert Path("run/checkpoint.pt").read_bytes() == saved


def test_a_full_disk_keeps_the_last_checkpoint(cli, parser_run):
    cli(*parser_run, "--steps", "1", "-o", "run")
    saved, limits = Path("run/checkpoint.pt").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(saved) // 2, limits[1]))
    try:
        outcome = cli(*parser_run, "--steps", "2", "-o", "run", code=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "checkpoint.pt: File too large" in outcome.err
    assert Path("run/checkpoint.pt").read_bytes() == saved
    assert not list(Path("run").glob(".swapcli*"))


def test_two_processes_train_as_one(cli, root):
    command = ["train", "--data", str(root / "people"), "--model", "transformer", "--batch", "2", "--steps", "2"]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    subprocess.run([*launch, "--master-port=29617", "-m", "swapcli", *command, "-o", "two"], check=True)
    cli(*command, "-o", "one")
    one, two = (
        [event.value for event in EventAccumulator(run).Reload().Scalars("loss/reconstruction")]
        for run in ("one", "two")
    )
    assert two == pytest.approx(one, rel=0.02)
    assert open_weights("two/weights.safetensors").card.training[0]["samples"] == 4


def test_celeba_that_cannot_be_downloaded(cli, monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("torchvision.datasets.CelebA", offline)
    (line,) = cli("train", "--data", "celeba", code=1).err.splitlines()
    assert "img_align_celeba.zip" in line
    assert str(Path("data/celeba")) in line


def test_the_witness_learns_block_by_block(cli, root, shared):
    teacher = shared / "models/arcface_mobilefacenet.onnx"
    command = ("train", "--data", root / "people", "--model", "witness", "--recognizer", teacher, "--batch", "2")
    cli(*command, "--steps", "12", "-o", "new")
    cli(*command, "--steps", "1", "--init", "shipped", "-o", "ours")
    new, ours = (EventAccumulator(run).Reload() for run in ("new", "ours"))
    for block in new.Tags()["scalars"]:
        assert ours.Scalars(block)[0].value < 0.2
    assert new.Scalars("loss/block0")[-1].value < new.Scalars("loss/block0")[0].value


def test_the_bystander_learns_from_a_quantised_checkpoint(cli, root):
    torch.manual_seed(0)
    teacher = torch.nn.ModuleDict({"model": timm.create_model("edgenext_x_small", num_classes=512)})
    with warnings.catch_warnings(action="ignore"):
        torch.save(torch.ao.quantization.quantize_dynamic(teacher, {torch.nn.Linear}).state_dict(), "teacher.pt")
    crops = torch.randn(2, 3, 112, 112)
    assert torch.cosine_similarity(EdgeFace(Path("teacher.pt"))(crops)[-1], teacher.model(crops)).min() > 0.99
    command = ("train", "--data", root / "people", "--model", "bystander", "--batch", "2", "--recognizer")
    cli(*command, "teacher.pt", "--steps", "8", "-o", "new")
    errors = EventAccumulator("new").Reload().Scalars("loss/block0")
    assert errors[-1].value < errors[0].value
    torch.save({}, "other.pt")
    assert "only from EdgeFace" in cli(*command, "other.pt", code=2).err
    assert "absent.pt" in cli(*command, "absent.pt", code=1).err


def test_the_sketch_draws_what_sets_one_person_apart_from_another(cli, root, monkeypatch):
    assert "256 people" in cli("train", "--data", root / "people", "--model", "sketch", code=2).err
    faces = FaceSet(list_photos(str(root / "people"), root), CPU)
    monkeypatch.setattr(faces, "albums", lambda: faces.photos_of)
    fit_sketch(faces, Path("weights.safetensors"))
    fitted = tensors(".")
    assert fitted.keys() == shipped("sketch").tensors().keys()
    strengths = fitted["pictures"].flatten(1).norm(dim=1)
    assert fitted["share"][0] > 0.9
    assert strengths[0] > 2 * strengths[1:].max()
    monkeypatch.setattr("swapcli.generators.sketch.shipped", lambda _: open_weights("weights.safetensors"))
    assert len(strengths) < 240
    cli("swap", SOURCE, TARGET, "-o", "out.png")


def test_traits_tell_people_apart_where_lighting_drowns_the_raw_features():
    random = np.random.default_rng(0)
    people = np.repeat(random.normal(size=(300, 1, 80)), 4, 1)
    lighting = 10 * random.normal(size=(300, 4, 40))
    mixing = np.linalg.qr(random.normal(size=(120, 120))).Q
    features = (np.dstack([people + 0.3 * random.normal(size=people.shape), lighting]) @ mixing).reshape(1200, -1)
    traits = fit_traits(features, [120], np.arange(1000).reshape(-1, 4))

    def recognised(vectors):
        return ((vectors[::4] @ vectors[1::4].T).argmax(1) == torch.arange(50)).float().mean()

    unseen = torch.from_numpy(features[1000:])
    assert recognised(traits(unseen) * traits.share.sqrt()) == 1
    assert recognised(unseen) < 0.3


def test_a_source_in_glasses_is_compared_with_a_bare_photo_of_the_same_person(root):
    faces = FaceSet(list_photos(str(root / "people"), root), CPU)
    recipe = recipe_class("faceswapper", "compact")(faces, Settings("people"), CPU)
    worn = np.arange(len(faces)) == faces.photos_of[1][0]
    recipe.glasses_off = faces.pairs(worn, ~worn)
    assert recipe.glasses_off.tolist() == [[faces.photos_of[1][0], bare] for bare in faces.photos_of[1][1:]]

    def photos(seed):
        example = recipe.example(np.random.default_rng(seed))
        source = (recipe.columns["code"] == example["source code"][0]).all(1).argmax()
        return source, (recipe.columns["likeness"] == example["source likeness"]).all(1).argmax()

    assert {pair for pair in map(photos, range(100)) if pair[0] != pair[1]} == set(map(tuple, recipe.glasses_off))
