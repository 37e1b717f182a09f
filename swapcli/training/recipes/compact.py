"""The compact generators. Both learn to correct a render, and start as that render."""

from abc import abstractmethod

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.errors import UsageError
from swapcli.evaluation.perceptual import ResNetFeatures, feature_distance
from swapcli.faces.crops import Crops
from swapcli.faces.pose import gaps, rigid_fit
from swapcli.faces.topology import RIGID
from swapcli.generators.appearance import Appearance
from swapcli.generators.base import Look
from swapcli.generators.blend import blended
from swapcli.generators.correction import SIZE, WINDOW, Correction, correction_of
from swapcli.generators.cover import wears_glasses
from swapcli.generators.harmonise import harmonised
from swapcli.generators.imaging import blur, grey, ramp
from swapcli.generators.mesh import Layers
from swapcli.generators.reframe import arcface_crops
from swapcli.generators.restore import Restore
from swapcli.generators.transformer import transformer_inputs
from swapcli.generators.view import view_of
from swapcli.networks import faceswapper, transformer
from swapcli.networks.critics import PatchCritic
from swapcli.resample import resized
from swapcli.runtime import Engine
from swapcli.training import augment, dataset
from swapcli.training.bearing import Bearing
from swapcli.training.dataset import FaceSet
from swapcli.training.likeness import Likeness
from swapcli.training.losses import adversarial_loss, critic_loss
from swapcli.training.recipe import Plan, Settings, Tensors, as_images, start_at_zero
from swapcli.training.recipes.coded import CodedRecipe, eyes_and_texture
from swapcli.training.traits import fit_traits

_GLASSES_SHARE = 0.12  # of the sources, whatever their share in the data
_HARD_SHARE = 0.35  # of the strangers' targets: in glasses, or turned far
_TURNED = 0.35  # the sine of the head's yaw


def _some(wanted: np.ndarray) -> np.ndarray:
    """The rows of a mask, or all of them if it has none."""
    return np.flatnonzero(wanted | ~wanted.any())


def _face_area(image: Tensor) -> Tensor:
    return (image[WINDOW] * 2 - 1).contiguous(memory_format=torch.channels_last)


def _disturbance(mesh: Tensor, correction: Correction) -> Tensor:
    """How much a flow turns the head, changes the expression and crumples the face: cheap ways to gain likeness."""
    moved, flow = mesh + correction.nudges(mesh), correction.flow
    turn, _ = rigid_fit(moved[:, list(RIGID)], mesh[:, list(RIGID)])
    strain = torch.stack(torch.gradient(flow, spacing=2 / flow.shape[-1], dim=(2, 3)))
    return (gaps(moved) - gaps(mesh)).abs().mean() + (turn - turn.mT).abs().mean() + 4 * strain.square().mean()


class CompactRecipe(CodedRecipe):
    """Each example is two swaps: a stranger onto a target, and, for true supervision, somebody onto themselves."""

    plan = Plan(25_000, batch=8, rate=2e-3, loss_networks={"recognizer": "encoder", "perceptual": "resnet18"})
    carried: tuple[str, ...]  # the columns that describe a source

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        if settings.perceptual not in (None, "resnet18"):
            raise UsageError("--perceptual applies to the transformer's paper preset only")
        super().__init__(faces, settings, device)
        self.likeness = Likeness(settings.recognizer, device)
        self.trained_against |= self.likeness.record | {"perceptual": "resnet18"}
        self.features, self.bearing = ResNetFeatures(blocks=1).to(device), Bearing(device)
        self.critic = self.discriminator = PatchCritic(3, compact=True)
        engine = Engine(f"{self.likeness.model.key} as likeness", lambda: self.likeness, device)

        def describe(indices: np.ndarray) -> list[Tensor]:
            image, mesh = as_images(torch.from_numpy(faces.crops[indices])), torch.from_numpy(faces.meshes[indices])
            return engine(arcface_crops(image, mesh) * 2 - 1)

        self.widths = [part.shape[1] for part in describe(np.zeros(1, int))]
        self.columns["likeness"] = faces.column(
            f"likenesses-{engine.key[:16]}", lambda indices: torch.cat(describe(indices), 1).half().cpu().numpy()
        )
        albums = faces.albums()
        self.traits = fit_traits(self.columns["likeness"], self.widths, albums).to(device) if albums else None
        worn, yaw = faces.column(f"hardships-{self.models_key}", self._hardships).T
        self.glasses_off = faces.pairs(worn == 1, worn == 0)
        self.bare, self.hard = _some(worn < 1), _some((worn == 1) | (yaw > _TURNED))

    def _hardships(self, indices: np.ndarray) -> np.ndarray:
        """(B, 2): whether each wears glasses, and how far it is turned."""
        photos = self.stored(indices, SIZE)
        yaw = self.coder.mesh.model.shape.encode(photos.mesh)[1][:, 2, 0]
        return torch.stack([wears_glasses(photos.parts).flatten(), yaw.abs()], 1).cpu().numpy()

    @abstractmethod
    def own_photo(self, index: int, random: np.random.Generator) -> int:
        """The source from which this photo is to be rebuilt."""

    @abstractmethod
    def generate(self, sources: Tensors, targets: Crops) -> tuple[Layers, Tensor]:
        """The render, and the network's output for it."""

    @abstractmethod
    def cost_of_marks(self, on_mesh: Tensor) -> Tensor | float:
        """The weight, at each pixel, of fine shading that the network paints on a stranger."""

    def layers(self, sources: Appearance, targets: Crops) -> Layers:
        return self.coder.mesh.layers(sources, self.coder.mesh.shaved(sources, targets), Look())

    def from_code(self, swapper: nn.Module, code: Tensor, targets: Crops) -> tuple[Layers, Tensor]:
        """`generate`, for a FaceSwapper."""
        with self.geometry():
            layers = self.layers(self.coder.appearance(code), targets)
            inputs = self.coder.inputs(code, layers)
        return layers, swapper(*inputs)

    def _two_photos(self, random: np.random.Generator) -> tuple[int, int]:
        """A source, and the photo that its swap should resemble: a bare one, or the network paints glasses."""
        if len(self.glasses_off) and random.random() < _GLASSES_SHARE:
            source, bare = random.choice(self.glasses_off)
            return int(source), int(bare)
        return (index := int(random.choice(self.bare))), index

    def example(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        (source, ideal), (own, rebuilt) = self._two_photos(random), self._two_photos(random)
        sources = [source, self.own_photo(rebuilt, random) if own == rebuilt else own]
        targets = [int(random.choice(self.hard if random.random() < _HARD_SHARE else len(self.faces))), rebuilt]
        example = (
            {f"source {name}": self.columns[name][sources] for name in self.carried}
            | {f"target {name}": self.columns[name][targets] for name in ("likeness", "image", "mesh", "parts")}
            | {"source image": np.array(self.faces.crops[source])}
            | {"source likeness": np.array(self.columns["likeness"][ideal])}
        )
        for image in example["target image"]:
            if random.random() < 0.3:
                image[:] = augment.degrade(augment.relight(image, random), random, chance=0.5)
        return example

    def forward(self, batch: Tensors) -> Tensors:
        def stacked(name: str) -> Tensor:
            """The strangers' swaps, then the others."""
            return batch[name].transpose(0, 1).flatten(0, 1)

        with self.geometry():
            targets = self.crops({name: stacked(name) for name in batch if name.startswith("target")}, "target", SIZE)
        layers, output = self.generate({name: stacked(f"source {name}").float() for name in self.carried}, targets)
        with self.geometry():
            correction = correction_of(output, layers.scene)
            model = self.coder.mesh.model
            corrected = layers.corrected(blended(layers, harmonised(layers, correction, model), model))
            swapped, rebuilt = torch.lerp(targets.image, corrected, layers.alpha).chunk(2)
            disturbance = _disturbance(layers.scene.mesh[: len(swapped)], correction[: len(swapped)])
        real, wanted = targets.image.chunk(2)
        render = torch.lerp(layers.target, layers.face, layers.opacity)[: len(real)]
        pictures = {"swapped": swapped, "rebuilt": rebuilt, "real": real, "wanted": wanted, "render": render}
        painted = (correction.shading[:, 1:] * layers.opacity)[: len(real)]
        with self.geometry():
            marks = (painted - blur(painted, 0.045)).square() * self.cost_of_marks(layers.scene.on_mesh[: len(real)])
        return pictures | {"marks": marks, "disturbance": disturbance, "mesh": layers.scene.mesh[: len(real)]}

    def losses(self, batch: Tensors) -> Tensors:
        swapped = batch["swapped"]
        # The recogniser and the mesh model reward blotches of green and purple, so they have a say in brightness only.
        judged = grey(swapped) + (swapped - grey(swapped)).detach()
        ours, theirs = torch.cat(self.likeness.perturbed(judged, batch["mesh"]), 1), batch["source likeness"].float()
        length = self.widths[0]
        embedding, source, target = ours[:, :length], theirs[:, :length], batch["target likeness"][:, 0, :length]
        unlike = 1 - self.traits.likeness(self.traits(ours), self.traits(theirs)) if self.traits else ours.new_zeros(1)
        # Being more like the target than the source itself is can only come from the target showing through.
        leak = ((embedding - source) * target).sum(1).relu()
        result, wanted = _face_area(batch["rebuilt"]), _face_area(batch["wanted"])
        distance = F.l1_loss(result, wanted) + feature_distance(self.features(result), self.features(wanted)).mean()
        with self.geometry():
            pose, expression = self.bearing(judged[::2], batch["real"][::2], batch["mesh"][::2])  # it is slow
        return {
            "traits": 5.0 * unlike.mean(),
            "identity": (0.7 if self.traits else 2.0) * (1 - (embedding * source).sum(1)).mean(),
            "leak": leak.mean(),
            "pose": 7 * pose,
            "expression": 15 * expression,
            "disturbance": 9 * batch["disturbance"],
            "reconstruction": 3 * distance,
            "light": 3 * blur(resized(swapped - batch["real"], 32), 0.12).float().abs().mean(),
            "adversarial": 0.08 * adversarial_loss(self.discriminator(_face_area(swapped))),
            "marks": batch["marks"].mean(),
        }

    def critic_losses(self, batch: Tensors) -> Tensors:
        real, fake = self.discriminator(_face_area(torch.cat([batch["real"], batch["swapped"]])))[0].chunk(2)
        return {"critic": critic_loss([real], [fake])}

    def pictures(self, batch: Tensors) -> list[Tensor]:
        return [as_images(batch["source image"]), batch["real"], batch["render"], batch["swapped"]]


class CompactTransformerRecipe(CompactRecipe):
    carried = ("code", "appearance", "description")

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.network = self.transformer = transformer.FaceTransformer(transformer.PRESETS["compact"])
        start_at_zero(self.transformer.tail[2])
        self.restore = Restore(device)

        self.columns["appearance"] = self.appearances()
        self.columns["description"] = self.descriptions()

    def own_photo(self, index: int, random: np.random.Generator) -> int:
        return self.faces.another_of(index, random)

    def example(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        example = super().example(random)
        for texture in eyes_and_texture(torch.from_numpy(example["source appearance"]))[1]:
            if random.random() < 0.5:
                texture[:] = torch.from_numpy(augment.mislit(texture.float().numpy(), random))
        return example

    def generate(self, sources: Tensors, targets: Crops) -> tuple[Layers, Tensor]:
        _, shape, _, tone = sources["code"].split(faceswapper.COMPACT_CODE, 1)
        eyes, texture = eyes_and_texture(sources["appearance"])
        appearance = Appearance(shape, texture[:, None], 0 * tone[:, None], tone[..., None, None], eyes, dataset.SIZE)
        with self.geometry():
            layers = self.layers(self.restore(appearance), targets)
            view = view_of(layers, sources["description"], shape, self.coder.describe)
        return layers, self.transformer(*transformer_inputs(view))[0]

    def cost_of_marks(self, on_mesh: Tensor) -> float:
        """The source supplies the detail, so they only look like dirt."""
        return 14


class CompactFaceSwapperRecipe(CompactRecipe):
    carried = ("code",)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.network = self.swapper = faceswapper.FaceSwapper(faceswapper.PRESETS["compact"])
        start_at_zero(self.swapper.org_decoder.to_rgb)
        for layer in self.swapper.modules():
            if isinstance(layer, faceswapper.Denormalisation):
                start_at_zero(layer.fc)

    def own_photo(self, index: int, random: np.random.Generator) -> int:
        """The photo itself, as in the paper: its code holds too little to copy it from."""
        return index

    def generate(self, sources: Tensors, targets: Crops) -> tuple[Layers, Tensor]:
        return self.from_code(self.swapper, sources["code"], targets)

    def cost_of_marks(self, on_mesh: Tensor) -> Tensor:
        """It must paint the features, but not a second jaw line."""
        return 70 * ramp(blur(on_mesh, 0.1), 0.98, 0.88)
