"""`swapcli eval` and its measures."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import scipy.linalg
import torch
from PIL import Image
from skimage.metrics import structural_similarity

from swapcli.evaluation import measures
from swapcli.examples import SOURCE, TARGET
from swapcli.faces.recognise import recogniser_model
from swapcli.weights.store import Card, save_weights, shipped


def test_pose_and_expression_of_a_known_change(swapper, collins):
    mesh = torch.from_numpy(swapper.models.detector.find(np.array(collins))[0].mesh)[None]
    turned = mesh @ torch.tensor(cv2.Rodrigues(np.radians([0, 7.0, 0]))[0]).float() * 3
    assert measures.pose_error(turned, mesh) == pytest.approx(7, abs=0.01)
    opened = mesh.clone()
    opened[0, 17] += (
        (mesh[0, 17] - mesh[0, 0])
        / (mesh[0, 17] - mesh[0, 0])[:2].norm()
        * (mesh[0, 33] - mesh[0, 263])[:2].norm()
        / 10
    )
    assert measures.expression_error(opened, mesh) == pytest.approx(10 / 5, abs=0.01)


def test_ssim_and_frechet_distance_agree_with_references(hopper):
    first, second = np.array(hopper), np.array(hopper.rotate(1))
    wanted = structural_similarity(first, second, channel_axis=2, gaussian_weights=True, use_sample_covariance=False)
    assert measures.ssim(first, second) == pytest.approx(wanted, abs=1e-4)
    a, b = np.random.default_rng(0).normal(size=(2, 50, 6)) * [[[1]], [[2]]]
    spread = np.cov(a.T) + np.cov(b.T) - 2 * scipy.linalg.sqrtm(np.cov(a.T) @ np.cov(b.T))
    assert measures.frechet_distance(a, b) == pytest.approx(np.square(a.mean(0) - b.mean(0)).sum() + spread.trace())


def test_our_swaps_score_far_better_than_none(cli, collins):
    collins.save("own.png")
    Path("pairs.csv").write_text(f"source,target\n{TARGET},{SOURCE}\n{SOURCE},own.png\n")
    ours = cli("eval", "pairs.csv", "--json").json
    assert (ours["judge"], ours["summary"]["failures"], ours["summary"]["same_person_pairs"]) == ("dlib", 0, 1)
    Path("theirs").mkdir()
    shutil.copy(SOURCE, "theirs")
    collins.save("theirs/own.swapped.png")
    unswapped = cli("eval", "pairs.csv", "--results", "theirs", "--json").json
    assert unswapped["pairs"][0]["identity_distance"] > ours["pairs"][0]["identity_distance"] + 0.1
    for name, perfect in (("pose_error", 0), ("ssim", 1), ("shape_error", 0), ("same_person_error", 0)):
        assert unswapped["summary"][name] == pytest.approx(perfect, abs=0.01)


def test_missing_and_faceless_results_are_failures_and_come_first(cli, collins):
    names = ["good", "<b>missing", "faceless"]
    for name in names:
        collins.save(f"{name}.png")
    Path("pairs.csv").write_text("source,target\n" + "".join(f"{SOURCE},{name}.png\n" for name in names))
    Path("theirs").mkdir()
    collins.save("theirs/good.jpg")
    Image.new("RGB", collins.size).save("theirs/faceless.png")
    assert "dlib" in cli("eval", "pairs.csv", "--results", "theirs", "-o", "report").out
    summary = json.loads(Path("report/scores.json").read_text())["summary"]
    assert (summary["failures"], summary["match"]) == (2, pytest.approx(1 / 3))
    page = Path("report/report.html").read_text()
    assert "<b>" not in page
    assert page.rindex("&lt;b&gt;missing") < page.index("good.png")


def test_a_judge_that_took_part_in_training_is_named(cli):
    card = Card("transformer", training=[{"recognizer keys": [recogniser_model().key]}])
    save_weights(Path("w.safetensors"), shipped("transformer").tensors(), card)
    Path("pairs.csv").write_text(f"source,target\n{TARGET},{SOURCE}\n")
    assert "used in training" in cli("eval", "pairs.csv", "--weights", "w.safetensors", "--judge", "encoder").err
    assert "used in training" not in cli("eval", "pairs.csv", "--weights", "w.safetensors", "--judge", "dlib").err
