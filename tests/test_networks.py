"""The papers' networks and losses."""

import csv

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from swapcli.examples import SOURCE, TARGET
from swapcli.faces.draw import draw_lines
from swapcli.generators.paper import authors_mask, authors_view
from swapcli.networks import faceswapper, transformer
from swapcli.networks.bystander import Bystander
from swapcli.networks.derivative import with_backward, witness_with_backward
from swapcli.networks.parser import Part
from swapcli.networks.witness import Witness
from swapcli.training.losses import contextual_loss
from swapcli.weights.store import open_weights, shipped


def released_checkpoint(keys):
    """Made-up tensors with the release's names and shapes, as the conformance case draws them."""
    tensors = {}
    for row in csv.DictReader(keys.read_text().splitlines(), delimiter="\t"):
        name, shape = row["key"], [int(side) for side in row["shape"].split("x")]
        drawn = np.random.RandomState(int(row["index"])).standard_normal(shape)
        if len(shape) > 1:
            drawn *= (0.5 if ".norm" in name else 1.4) / np.sqrt(np.prod(shape[1:]))
        else:
            drawn = 0.1 * drawn + name.endswith(".weight")
        tensors[name] = torch.from_numpy(drawn).float()
    return {"generator": tensors, "fan": {}}


def test_the_imported_release_equals_the_authors_network_and_swaps(cli, shared):
    torch.save(released_checkpoint(shared / "papers/faceswapper_keys.tsv"), "faceswapper.ckpt")
    cli("weights", "import", "faceswapper.ckpt", "-o", "w.safetensors")
    network = open_weights("w.safetensors").load_into(faceswapper.FaceSwapper(faceswapper.PRESETS["paper"]))
    case = np.load(shared / "papers/faceswapper_case.npz")
    source, target, landmarks = (
        torch.tensor(case[name]).permute(2, 0, 1)[None] / 127.5 - 1 for name in ("source", "target", "landmarks")
    )
    with torch.no_grad():
        code, attributes = network.id_encoder(source), network.attr_encoder(target)
        output = network.org_decoder(attributes, code, torch.tensor(case["face_mask"])[None, None] / 255, landmarks)[
            -1
        ][0]
    for name, found, tolerance in (
        ("id_code", code[0], 1e-4),
        ("attr_code", attributes[8][0], 1e-4),
        ("output_stride2", output[:, ::2, ::2], 1e-3),
        ("output_f16", output, 1e-2),
    ):
        assert np.abs(found.numpy() - case[name]).max() < tolerance, name

    cli("swap", SOURCE, TARGET, "--weights", "w.safetensors", "-o", "out.png")
    changed = (np.array(Image.open("out.png")) != np.array(Image.open(TARGET))).any(2)
    assert changed[236:286, 230:300].all()  # below the glasses, whose rims stay
    assert not changed[450:].any()


def test_the_encoders_written_backward_pass_is_autograds():
    layers = shipped("encoder").load_into(faceswapper.compact_encoder()).eval().model
    random = torch.Generator().manual_seed(0)
    crops = torch.randn(2, 3, 112, 112, generator=random, requires_grad=True)
    features, back = with_backward(layers, crops)
    wanted = torch.randn(features.shape, generator=random)
    torch.testing.assert_close(features, layers(crops))
    torch.testing.assert_close(back(wanted), torch.autograd.grad(layers(crops), crops, wanted)[0], atol=1e-3, rtol=1e-3)


def test_the_landmark_picture_is_the_authors(shared):
    case = np.load(shared / "papers/faceswapper_case.npz")
    ours = draw_lines(np.split(case["points"][60:96], [8, 16, 28]), 256) / 255
    theirs = case["landmarks"] / 127.5 - 1
    assert np.abs(ours - theirs).sum() < 0.15 * (1 - theirs).sum()


def test_the_authors_crop_and_post_process(swapper):
    picture, (face,) = swapper.models.read(SOURCE)
    view = authors_view(swapper.models.crop(picture.pixels, face))
    eyes = view.points[0, [[36, 39], [42, 45]]].mean(1)
    assert np.abs(eyes - [(94, 128), (161, 128)]).max() < 5
    mask = authors_mask(view, source_forehead=1e6)
    assert mask[0, 0, 160, 128] == 1
    assert mask[view.parts[:, Part.HAIR, None] > 0.95].mean() < 0.05


def test_our_mtcnn_driver_agrees_with_the_librarys(swapper, hopper, collins):
    from facenet_pytorch.models.utils.detect_face import detect_face

    picture, ours = np.hstack([hopper, collins]), swapper.models.detector.mtcnn
    networks = [engine.build().eval() for engine in (ours.propose, ours.refine, ours.confirm)]
    with torch.no_grad():
        (boxes,), (points,) = detect_face(picture, 20, *networks, (0.7, 0.7, 0.9), 0.709, "cpu")
    found_boxes, found_points, _ = ours(picture)
    order, found_order = boxes[:, 0].argsort(), found_boxes[:, 0].argsort()
    np.testing.assert_allclose(found_boxes[found_order], boxes[order, :4].astype(float), atol=10)
    np.testing.assert_allclose(found_points[found_order], points[order].astype(float), atol=4)


def test_paper_sizes():
    with torch.device("meta"):
        generator, critic = faceswapper.FaceSwapper(faceswapper.PRESETS["paper"]), faceswapper.discriminator()
    modules = (generator.id_encoder, generator.attr_encoder, critic)
    counts = [sum(weight.numel() for weight in module.parameters()) for module in modules]
    assert counts[:2] == [21_113_920, 21_386_048]
    assert round(counts[2] / 1e6, 2) == 20.85


def test_transfer_is_fold_of_c_times_unfold():
    torch.manual_seed(0)
    query, key = (F.normalize(torch.randn(2, 16, 8), dim=2) for _ in range(2))
    values = [torch.randn(2, channels, size, size) for channels, size in ((6, 4), (4, 8), (3, 16))]
    correspondence = (query @ key.mT / transformer.TEMPERATURE).softmax(2)
    for value, moved, patch in zip(values, transformer.transfer(query, key, values), (1, 2, 4), strict=True):
        wanted = F.fold(F.unfold(value, patch, stride=patch) @ correspondence.mT, value.shape[2:], patch, stride=patch)
        torch.testing.assert_close(moved, wanted, atol=1e-4, rtol=0)


def test_contextual_loss_ignores_place_but_not_content():
    torch.manual_seed(0)
    features = torch.randn(1, 32, 8, 8)
    assert (
        contextual_loss(features.flip(3), features) < 0.01 < 0.3 < contextual_loss(torch.randn(1, 32, 8, 8), features)
    )


@pytest.mark.parametrize(
    ("name", "kind", "plainly", "tolerance"),
    [
        ("witness", Witness, witness_with_backward, 0.03),
        ("bystander", Bystander, lambda network, crop: with_backward(network.blocks, crop), 1e-4),
    ],
)
def test_the_plain_gradients_of_the_sketchs_recognisers_match_autograd(collins, name, kind, plainly, tolerance):
    network = shipped(name).load_into(kind())
    crop = (torch.tensor(np.array(collins.resize((112, 112)))).permute(2, 0, 1)[None] / 127.5 - 1).requires_grad_()
    features = network(crop)
    pull = torch.randn(features.shape, generator=torch.Generator().manual_seed(0))
    (expected,) = torch.autograd.grad(features, crop, pull)
    with torch.no_grad():
        same, back = plainly(network, crop)
        torch.testing.assert_close(same, features)
        assert (back(pull) - expected).norm() < tolerance * expected.norm()
