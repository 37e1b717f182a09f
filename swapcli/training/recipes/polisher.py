"""The polisher learns from real photos, each made into a faulty swap and into that swap's target.

The swap has the texture of another photo of the same person. The target has the photo's own light and expression,
disguised as a stranger. Only by taking the person from one and the moment from the other can it rebuild the photo.
"""

import cv2
import numpy as np
import torch
from torch import Tensor

from swapcli.faces.topology import VERTICES
from swapcli.generators.colour import saturation
from swapcli.generators.correction import SIZE
from swapcli.generators.imaging import average, blur, grey, to_colour, to_exposure
from swapcli.generators.lighting import broad_light
from swapcli.generators.polish import polish_of, seen_by_polisher
from swapcli.generators.scene import stage
from swapcli.networks.polisher import Polisher
from swapcli.resample import resized, sample
from swapcli.training import augment
from swapcli.training.dataset import FaceSet
from swapcli.training.faults import edge_light, faults, marks
from swapcli.training.recipe import Plan, Settings, Tensors, start_at_zero
from swapcli.training.recipes.coded import CodedRecipe, eyes_and_texture

_GRID = 96  # in the atlas
_SLIGHT = 0.02  # each face's error counts against that of its faults, and this


def _error(difference: Tensor) -> Tensor:
    """(B,). Blotches show more than the broad light does, and stains more than shadows."""
    difference = 20 * difference - 10 * grey(difference)
    return (difference - 0.6 * blur(difference, 0.08)).square().mean((1, 2, 3))


class PolisherRecipe(CodedRecipe):
    plan = Plan(6_000, batch=16, rate=3e-3)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.network = polisher = Polisher()
        start_at_zero(polisher.head)
        self.rows = self.appearances()
        _, shapes, textures, _ = self.codes()
        # Turned heads, grimaces and hard light are rare, and are where swaps go wrong. All make large codes.
        oddness = np.sum([np.square(code).mean(1).clip(0, 4) for code in (shapes, textures)], 0)
        self.draw_photos = self.lottery(oddness, others=2)

    def _other_textures(self, index: int, count: int, random: np.random.Generator) -> np.ndarray:
        rows = self.rows[[self.faces.another_of(index, random) for _ in range(count)]]
        return resized(eyes_and_texture(torch.from_numpy(rows))[1].float(), _GRID).numpy()

    def example(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        index, other = self.draw_photos(random, 2)
        own, stranger = self._other_textures(index, 4, random), self._other_textures(other, 3, random)
        image = cv2.resize(self.faces.crops[index], (SIZE, SIZE), interpolation=cv2.INTER_AREA)
        image = augment.relight(image, random) if random.random() < 0.35 else image
        disguise = (stranger.mean(0) - own[1:].mean(0)) * random.uniform(0.9, 1.8)
        return self.photo("target", index) | {
            "target image": augment.degrade(image, random, chance=0.12),
            "texture": own[0],
            "share": random.uniform(-0.2, 1.3, (1, 1, 1)).clip(0, 1).astype(np.float32),
            "faults": faults(own[0], stranger[0] - stranger[1], random).astype(np.float32),
            "edge": edge_light(_GRID, random),
            "marks": marks(_GRID, random, chance=0.15),  # the source's must stay, and the target's must not come
            "disguise": disguise + marks(_GRID, random, chance=0.5),
        }

    def forward(self, batch: Tensors) -> Tensors:
        atlas = self.coder.mesh.model.atlas
        with self.geometry():
            photos = self.crops(batch, "target", SIZE)
            scene = stage(photos, torch.zeros_like(photos.mesh[:, :VERTICES]), atlas)
            skin, photo = scene.new_skin(atlas), to_exposure(photos.image)
            colour = saturation(average(photo, skin))

            def laid(name: str) -> Tensor:
                exposure = sample(batch[name], scene.uv)
                return torch.lerp(grey(exposure), exposure, colour)

            def changed(change: Tensor) -> Tensor:
                return to_exposure(to_colour(photo + change * skin).clamp(0, 1))

            swapped, marked = laid("texture") - photo, laid("marks")
            wrong = laid("faults") + laid("edge") * 2 * (1 - blur(scene.on_mesh, 0.045))
            faulty = changed((swapped - broad_light(swapped, skin)) * batch["share"] + wrong + marked)
            pictures = {"disguised": changed(laid("disguise")), "faulty": faulty, "real": changed(marked)}
            seen = seen_by_polisher(faulty, pictures["disguised"], scene, skin)
        output = self.network(seen)
        with self.geometry():
            pictures["polished"] = faulty + polish_of(output, faulty) * skin
        return {name: to_colour(exposure) for name, exposure in pictures.items()}

    def losses(self, batch: Tensors) -> Tensors:
        with self.geometry():
            before, after = (_error(batch[name] - batch["real"]) for name in ("faulty", "polished"))
        return {"polish": (after / (before + _SLIGHT)).mean()}

    def pictures(self, batch: Tensors) -> list[Tensor]:
        return [batch[name] for name in ("disguised", "faulty", "polished", "real")]
