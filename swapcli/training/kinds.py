"""Sorting people into kinds of face. One draw over all of them would mix a moustache with eyeliner."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.generators.face_model import FaceModel
from swapcli.networks.inventor import AXES, CODES, KINDS
from swapcli.training.fitting import means_by_person

_PHOTOS = 4  # the mean of fewer still holds their light and expression
_CROWD = 40  # people. The mean of a smaller kind could resemble one of them
_RIDGE = 0.01


def _people(codes: Tensor, people: Tensor) -> Tensor:
    """The mean code of each person who has enough photos."""
    photos = people.bincount()
    return means_by_person(codes, people)[photos >= min(_PHOTOS, int(photos.median()))]


def _sorted(people: Tensor, model: FaceModel) -> list[Tensor]:
    shape, texture, _ = people.split(CODES, 1)
    strength = model.texture.basis.flatten(1).norm(dim=1).cpu()
    points = torch.cat([shape / 4, texture * (strength / strength[0]).sqrt()], 1).numpy()
    count = int(np.clip(len(people) // _CROWD, 1, KINDS))
    cv2.setRNGSeed(0)
    unsorted, rounds = np.zeros((len(points), 1), np.int32), (cv2.TERM_CRITERIA_MAX_ITER, 50, 0)
    kind = torch.from_numpy(cv2.kmeans(points, count, unsorted, rounds, 10, cv2.KMEANS_PP_CENTERS)[1][:, 0])
    return [people[kind == number] for number in range(count) if (kind == number).sum() >= _CROWD] or [people]


def usual_codes(descriptions: Tensor, codes: Tensor, people: Tensor) -> Tensor:
    """The inventor's `usual`, by ridge regression over every photo."""
    known = F.pad(descriptions, (0, 1), value=1)
    ridge = _RIDGE * len(known) * torch.eye(known.shape[1])
    return torch.linalg.solve(known.T @ known + ridge, known.T @ means_by_person(codes, people)[people])


def kinds_of(codes: Tensor, people: Tensor, model: FaceModel) -> tuple[Tensor, Tensor]:
    """The inventor's `means` and `axes`, from every photo's `CODES` and person. With few people, kinds repeat."""
    kinds, means, axes = _sorted(_people(codes, people), model), [], []
    for number in range(KINDS):
        members = kinds[number % len(kinds)]
        _, lengths, directions = torch.linalg.svd(members - members.mean(0), full_matrices=False)
        spread = (directions * lengths[:, None] / len(members) ** 0.5)[:AXES]
        means.append(members.mean(0))
        axes.append(F.pad(spread, (0, 0, 0, AXES - len(spread))))
    return torch.stack(means), torch.stack(axes)
