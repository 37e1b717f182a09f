"""The inventor learns from sharp, frontal photos what the face model leaves out of them."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.evaluation.perceptual import ResNetFeatures, feature_distance
from swapcli.faces.pose import gaps
from swapcli.generators.appearance import seen_and_coded
from swapcli.generators.colour import recolour
from swapcli.generators.cover import wears_glasses
from swapcli.generators.elaborate import seen_by_inventor
from swapcli.generators.imaging import blur, grey, pixel_grid, ramp, to_colour, to_exposure
from swapcli.networks.critics import patch_gan
from swapcli.networks.inventor import SIZE, Inventor
from swapcli.resample import resized, sample
from swapcli.training import dataset
from swapcli.training.dataset import FaceSet
from swapcli.training.kinds import kinds_of, usual_codes
from swapcli.training.losses import adversarial_loss, critic_loss
from swapcli.training.recipe import Plan, Settings, Tensors, start_at_zero
from swapcli.training.recipes.coded import CodedRecipe

_SKIN = (0.45, -0.2, -0.5)  # a middling tone, in exposure


def _coloured(texture: Tensor) -> Tensor:
    return to_colour(texture + texture.new_tensor(_SKIN)[:, None, None])


def _detail(texture: Tensor) -> Tensor:
    return texture - blur(texture, 0.03)


def _roughness(texture: Tensor) -> Tensor:
    """How much there is of fine lines in each direction, wherever they lie exactly."""
    bright = grey(texture)
    bands = torch.cat([bright - blur(bright, 0.01), _detail(bright)], 1)
    slopes = torch.cat([bands, *torch.gradient(bands, dim=(2, 3))], 1)
    return (F.avg_pool2d(slopes.square(), 8) + 1e-4).log()


class InventorRecipe(CodedRecipe):
    plan = Plan(6_000, batch=8, rate=2e-3)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.network = inventor = Inventor()
        start_at_zero(inventor.head)
        self.critic = patch_gan(8, (24, 48, 64), (2, 2, 2), norm=False)
        self.features = ResNetFeatures(blocks=2).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.model, codes = self.coder.mesh.model, self.codes()
        coded, people = torch.from_numpy(np.hstack(codes[1:])), torch.from_numpy(faces.people)
        inventor.means[:], inventor.axes[:] = kinds_of(coded, people, self.model)
        inventor.usual[:] = usual_codes(torch.tensor(self.descriptions()).float(), coded, people)
        clear, sharp = faces.column(f"clarity-{self.models_key}", self._clarity).T
        rank = (sharp.argsort().argsort() + 1) / len(sharp)
        self.draw_photos = self.lottery((clear + 1e-4) * rank**2 * (np.square(codes[2]).mean(1) < 1.2) + 1e-9, others=0)

    def _clarity(self, indices: np.ndarray) -> np.ndarray:
        """(B, 2): whether each face is frontal and bare with its eyes open, and how sharp those are."""
        photos = self.stored(indices, dataset.SIZE)
        frontal = ramp(self.model.shape.encode(photos.mesh)[1][:, 2, :2].norm(dim=1), 0.35, 0.2)
        clear = (
            frontal * ramp(gaps(photos.mesh)[:, 1:3].amin(1), 0.05, 0.07) * (1 - wears_glasses(photos.parts).ravel())
        )
        eyes = grey(photos.image[..., 100:150, 80:176])
        return torch.stack([clear, eyes.diff(2, 3).abs().mean((1, 2, 3)) / eyes.std((1, 2, 3))], 1).cpu().numpy()

    def example(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        return self.photo("source", *self.draw_photos(random, 1))

    def forward(self, batch: Tensors) -> Tensors:
        with self.geometry():
            photos = self.crops(batch, "source")
            seen, code = seen_and_coded(photos, self.model)
            plain, irises = seen_by_inventor(code, photos.mesh, self.model)
            exposure = to_exposure(
                sample(photos.image, self.model.atlas.positions(photos.mesh, SIZE), "bicubic").clamp(0, 1)
            )
            lacking = recolour(exposure - resized(seen.light, SIZE), seen.grade) - plain
            known = resized(seen.known, SIZE)
        added = self.network(plain, irises, torch.randn_like(irises))
        # What is broad is the photo's light, and nothing in the code could tell it.
        real = plain + (lacking * known - blur(lacking * known, 0.08)) * known
        return {"plain": plain, "irises": irises, "real": real, "invented": plain + added * known}

    def _verdict(self, batch: Tensors, name: str) -> list[Tensor]:
        assert self.critic
        texture = batch[name]
        across, down = pixel_grid(SIZE, self.device).expand(len(texture), -1, -1, -1).split(1, 1)
        return [self.critic(torch.cat([texture, (6 * _detail(texture)).asinh(), across.abs(), down], 1))]

    def losses(self, batch: Tensors) -> Tensors:
        invented, real = batch["invented"], batch["real"]
        with self.geometry():
            terms = {
                "shading": 10 * F.l1_loss(invented, real),
                "roughness": 0.3 * F.l1_loss(_roughness(invented), _roughness(real)),
            }
        ours, theirs = (self.features(2 * _coloured(each) - 1) for each in (invented, real))
        terms["features"] = 6 * feature_distance(ours, theirs).mean()
        return terms | {"adversarial": 0.08 * adversarial_loss(self._verdict(batch, "invented"))}

    def critic_losses(self, batch: Tensors) -> Tensors:
        return {"critic": critic_loss(self._verdict(batch, "real"), self._verdict(batch, "invented"))}

    def pictures(self, batch: Tensors) -> list[Tensor]:
        return [_coloured(batch[name]) for name in ("plain", "invented", "real")]
