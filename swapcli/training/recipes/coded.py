"""What the compact models know of each training photo as a source, worked out once."""

import math
from collections.abc import Callable
from functools import partial
from importlib.metadata import version

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.files import fingerprint
from swapcli.generators.appearance import appearance_of
from swapcli.generators.faceswapper import Coder
from swapcli.networks.faceswapper import COMPACT_CODE
from swapcli.resample import resized
from swapcli.training import dataset
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import Settings
from swapcli.training.recipes.pairs import PairRecipe
from swapcli.weights.store import shipped

_EYES = (4, 32, 64)
_TEXTURE = (3, 128, 128)


def eyes_and_texture(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Views of rows of the appearances."""
    eyes, texture = rows.tensor_split([math.prod(_EYES)], 1)
    return eyes.unflatten(1, _EYES), texture.unflatten(1, _TEXTURE)


def _drawn(totals: np.ndarray, random: np.random.Generator, count: int) -> list[int]:
    return np.searchsorted(totals, random.random(count) * totals[-1]).tolist()


class CodedRecipe(PairRecipe):
    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.coder = Coder(device)
        self.models_key = fingerprint(self.parser.key, shipped("face-model").sha256, version("swapcli"))
        self.columns["code"] = faces.column(
            f"codes-{self.models_key}-{self.coder.describe.engine.key[:8]}",
            lambda indices: self.coder.encode(self.stored(indices, dataset.SIZE)).cpu().numpy(),
        )

    def codes(self) -> list[np.ndarray]:
        """Every photo's embedding, shape, texture and tone."""
        return np.split(self.columns["code"], np.cumsum(COMPACT_CODE[:-1]), 1)

    def lottery(self, chances: np.ndarray, others: int) -> Callable[[np.random.Generator, int], list[int]]:
        """Draws some photos by their `chances`, nearly always of people who have that many `others`."""
        people = self.faces.people
        return partial(_drawn, np.cumsum(chances * ((np.bincount(people)[people] > others) + 1e-3)))

    def geometry(self) -> torch.autocast:
        """Geometry needs full precision, whatever the networks run in."""
        return torch.autocast(self.device.type, enabled=False)

    def stored(self, indices: np.ndarray, size: int) -> Crops:
        rows = {name: torch.from_numpy(self.columns[name][indices]) for name in ("image", "mesh", "parts")}
        return self.crops({f"these {name}": row.to(self.device) for name, row in rows.items()}, "these", size)

    def descriptions(self) -> np.ndarray:
        def compute(indices: np.ndarray) -> np.ndarray:
            photos = self.stored(indices, dataset.SIZE)
            return self.coder.describe(photos.image, photos.mesh).half().cpu().numpy()

        return self.faces.column(f"descriptions-{self.coder.describe.engine.key[:8]}", compute)

    def appearances(self) -> np.ndarray:
        def compute(indices: np.ndarray) -> np.ndarray:
            found = appearance_of(self.stored(indices, _TEXTURE[-1]), self.coder.mesh.model)
            maps = F.adaptive_avg_pool2d(found.eyes, _EYES[1:]), resized(found.texture[:, 0], _TEXTURE[-1])
            return torch.cat([each.flatten(1) for each in maps], 1).half().cpu().numpy()

        return self.faces.column(f"appearances-{self.models_key}", compute)
