"""What every generator's recipe starts from: a source and a target, parsed."""

import numpy as np
import torch

from swapcli.faces.crops import Crops
from swapcli.faces.parse import FaceParser
from swapcli.resample import resized
from swapcli.training.dataset import FaceSet
from swapcli.training.recipe import Recipe, Settings, Tensors, as_images


class PairRecipe(Recipe):
    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        parser = self.parser = FaceParser(device)

        def parse(indices: np.ndarray) -> np.ndarray:
            parts = parser(as_images(torch.from_numpy(faces.crops[indices]).to(device)))
            return (parts * 255).round().byte().cpu().numpy()

        self.columns = {
            "image": faces.crops,
            "mesh": faces.meshes,
            "parts": faces.column(f"parts-{parser.key[:16]}", parse),
        }

    def photo(self, role: str, index: int) -> dict[str, np.ndarray]:
        return {f"{role} {name}": np.array(column[index]) for name, column in self.columns.items()}

    def example(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        source, target = random.integers(len(self.faces), size=2).tolist()
        return self.photo("source", source) | self.photo("target", target)

    def crops(self, batch: Tensors, role: str, size: int = 256) -> Crops:
        image, parts = resized(as_images(batch[f"{role} image"]), size).contiguous(), batch[f"{role} parts"] / 255
        return Crops(image, batch[f"{role} mesh"], parts, torch.ones_like(parts[:, :1]))
