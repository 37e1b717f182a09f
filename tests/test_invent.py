"""Made-up people: who they are, and which of them a face is given."""

import numpy as np
import pytest
import torch

from swapcli.generators.elaborate import Elaborate
from swapcli.generators.face_model import face_model
from swapcli.generators.imaging import blur, grey
from swapcli.media.video.clip import Clip
from swapcli.networks.inventor import CODES, KINDS, Inventor
from swapcli.resample import resized
from swapcli.runtime import CPU
from swapcli.training.kinds import kinds_of, usual_codes
from swapcli.weights.store import shipped


def test_a_seed_is_one_photo_and_no_two_seeds_share_it(swapper):
    first, again, other = (swapper.models.invent(seed) for seed in (5, 5, 5 + KINDS))
    assert torch.equal(first.image, again.image)
    assert (first.image - other.image).abs().mean() > 0.005


@pytest.mark.parametrize("kind", [0, 4, 9, 18])
def test_a_head_is_given_its_own_kind_of_face(swapper, kind):
    invent = swapper.models.invent
    seeds = invent.seeds_for(invent(kind), np.random.default_rng(0), 6)
    assert len(set(seeds)) == 6
    assert all(torch.equal(invent.means[seed % KINDS], invent.means[kind]) for seed in seeds)


@pytest.mark.parametrize(
    ("path", "man"), [("portraits/f0.jpg", False), ("videos/moving_720p.mp4", False), ("videos/talking.mp4", True)]
)
def test_somebody_without_make_up_or_a_beard_is_given_a_face_of_their_own_sex(swapper, shared, path, man):
    pixels, models = next(Clip(shared / "data" / path).frames()).overview(), swapper.models
    (seed,) = models.invent.seeds_for(models.crop(pixels, models.detector.find(pixels)[0]), np.random.default_rng(0), 1)
    assert (seed % KINDS % 22 in (0, 2, 4, 5, 6, 8, 10, 11, 13, 19)) == man


def test_the_chosen_stranger_is_less_like_the_face_than_others_of_its_kind(swapper, faces):
    sources, invent = swapper.sources, swapper.models.invent
    own = sources._embed([faces[0]])
    seed = int(sources.stranger_to(faces[0], own, np.random.default_rng(0)).partition(":")[2])
    chosen, *others = (own @ sources._embed([invent(seed + KINDS * step)]) for step in range(7))
    assert chosen < np.mean(others) - 0.05


def test_the_inventor_adds_detail_and_leaves_the_person(swapper):
    shape, code, _ = swapper.models.invent.means[:1].split(CODES, 1)
    plain, detailed = resized(face_model(CPU).texture.decode(code), 320), Elaborate(CPU)(shape, code)
    before, after = (grey(each - blur(each, 0.015))[..., 60:260, 80:240].std() for each in (plain, detailed))
    assert after > 1.5 * before
    assert blur(detailed - plain, 0.1).abs().mean() < 0.05


def test_people_are_sorted_into_kinds_and_no_kind_is_a_few_people():
    random = torch.Generator().manual_seed(0)
    centres = 3 * torch.randn(3, sum(CODES), generator=random)
    people = centres.repeat_interleave(torch.tensor([60, 60, 5]), 0)
    people += 0.1 * torch.randn(people.shape, generator=random)
    means, axes = kinds_of(people.repeat_interleave(4, 0), torch.arange(125).repeat_interleave(4), face_model(CPU))
    apart = torch.cdist(means, centres)
    assert set(apart.argmin(1).tolist()) == {0, 1}
    assert apart.amin(1).max() < 1
    assert axes.norm(dim=2).max() < 1


def test_a_persons_usual_codes_are_told_from_one_noisy_photo():
    random, people = torch.Generator().manual_seed(0), torch.arange(200).repeat_interleave(8)
    own = torch.randn(200, 6, generator=random)[people]
    descriptions = own @ torch.randn(6, 20, generator=random) + 0.2 * torch.randn(1600, 20, generator=random)
    usual = usual_codes(descriptions, 3 + own + torch.randn(1600, 6, generator=random), people)
    assert (descriptions @ usual[:-1] + usual[-1] - (3 + own)).std() < 0.2


def test_an_inventor_saved_by_0_15_still_opens():
    saved, inventor = shipped("inventor").tensors(), Inventor()
    inventor.usual[:] = fitted = saved.pop("usual")
    torch.nn.ModuleDict({"network": inventor}).load_state_dict({f"network.{name}": saved[name] for name in saved})
    inventor.load_state_dict(saved)
    assert torch.equal(inventor.usual, fitted)
    assert torch.equal(inventor.means, saved["means"])
