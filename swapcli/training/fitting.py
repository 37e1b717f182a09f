"""Reading the training faces for a closed-form fit."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.parse import FaceParser
from swapcli.progress import progress
from swapcli.runtime import in_parallel
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import as_images


def parsed(faces: FaceSet, indices: np.ndarray, parser: FaceParser) -> Crops:
    image = as_images(torch.from_numpy(faces.crops[indices])).contiguous()
    parts = parser(image)
    return Crops(image, torch.from_numpy(faces.meshes[indices]), parts, torch.ones_like(parts[:, :1]))


def gathered(
    read: Callable[[np.ndarray], Sequence[Tensor]], batches: Sequence[np.ndarray], task: str, unit: str
) -> list[Tensor]:
    """Each output of `read`, joined over the batches of indices."""
    parts = []
    with progress(task, unit) as update:
        for part in in_parallel(read, batches):
            parts.append(part)
            update(len(parts), len(batches))
    return [torch.cat(column) for column in zip(*parts, strict=True)]


def means_by_person(codes: Tensor, people: Tensor) -> Tensor:
    """A row for each number up to the highest person's."""
    photos = people.bincount()
    return codes.new_zeros(len(photos), codes.shape[1]).index_add_(0, people, codes) / photos[:, None]
