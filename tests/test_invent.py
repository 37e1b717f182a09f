"""Made-up people: who they are, and which of them a face is given."""

import numpy as np
import pytest
import torch

from swapcli.generators.elaborate import Elaborate
from swapcli.generators.face_model import face_model
from swapcli.generators.imaging import blur, grey
from swapcli.networks.inventor import CODES, KINDS
from swapcli.resample import resized
from swapcli.runtime import CPU
from swapcli.training.kinds import kinds_of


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
