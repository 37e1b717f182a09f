"""The compact generators. Both learn to correct a render, and start as that render."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.errors import UsageError
from swapcli.evaluation.perceptual import ResNetFeatures, feature_distance
from swapcli.generators.appearance import appearance_of
from swapcli.generators.base import Look
from swapcli.generators.faceswapper import Coder
from swapcli.generators.mesh import Layers, MeshGenerator
from swapcli.generators.refine import SIZE, corrected, network_inputs
from swapcli.generators.reframe import arcface_crops
from swapcli.networks import faceswapper, transformer
from swapcli.networks.critics import PatchCritic
from swapcli.runtime import Engine
from swapcli.training.dataset import FaceSet
from swapcli.training.losses import Likeness, adversarial_loss, critic_loss
from swapcli.training.recipe import Plan, Settings, Tensors, as_images
from swapcli.training.recipes.pairs import PairRecipe

_LOSS_NETWORKS = {"recognizer": "encoder", "perceptual": "resnet18"}


def _face_area(image: Tensor) -> Tensor:
    """The part of a 128 px crop that a swap can change, in [-1, 1]."""
    return (image[..., 28:124, 16:112] * 2 - 1).contiguous(memory_format=torch.channels_last)


def _start_at_zero(layer: nn.Module) -> None:
    for weight in layer.parameters():
        nn.init.zeros_(weight)


class CompactRecipe(PairRecipe):
    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        if settings.perceptual not in (None, "resnet18"):
            raise UsageError("--perceptual applies to the transformer's paper preset only")
        super().__init__(faces, settings, device)
        self.likeness = Likeness(settings.recognizer, device)
        self.trained_against |= self.likeness.record | {"perceptual": "resnet18"}
        self.features = ResNetFeatures(blocks=1).to(device)
        self.critic = self.discriminator = PatchCritic(3, compact=True)
        engine = Engine(self.likeness.model.key, self.likeness.model.build, device)

        def embed(indices: np.ndarray) -> np.ndarray:
            image, mesh = as_images(torch.from_numpy(faces.crops[indices])), torch.from_numpy(faces.meshes[indices])
            return F.normalize(engine(arcface_crops(image, mesh) * 2 - 1)[0]).cpu().numpy()

        self.columns["embedding"] = faces.column(f"embeddings-{engine.key[:16]}", embed)

    def geometry(self) -> torch.autocast:
        """Geometry needs full precision, whatever the networks run in."""
        return torch.autocast(self.device.type, enabled=False)

    def finish(self, layers: Layers, output: Tensor) -> Tensor:
        with self.geometry():
            return torch.lerp(layers.target, corrected(layers, output), layers.opacity)

    def distance(self, result: Tensor, wanted: Tensor) -> Tensor:
        result, wanted = _face_area(result), _face_area(wanted)
        return F.l1_loss(result, wanted) + feature_distance(self.features(result), self.features(wanted)).mean()

    def identity_losses(self, batch: Tensors) -> Tensors:
        embedding = self.likeness.perturbed(batch["swapped"], batch["target mesh"])
        source, target = batch["source embedding"], batch["target embedding"]
        # Being more like the target than the source itself is can only come from the target showing through.
        leak = ((embedding - source) * target).sum(1).relu()
        return {"identity": (1 - (embedding * source).sum(1)).mean(), "leak": 0.5 * leak.mean()}

    def realism_loss(self, batch: Tensors) -> Tensor:
        return adversarial_loss(self.discriminator(_face_area(batch["swapped"])))

    def critic_losses(self, batch: Tensors) -> Tensors:
        real, fake = self.discriminator(_face_area(torch.cat([batch["real"], batch["swapped"]])))[0].chunk(2)
        return {"critic": critic_loss([real], [fake])}

    def pictures(self, batch: Tensors) -> list[Tensor]:
        return [as_images(batch["source image"]), batch["real"], batch["render"], batch["swapped"]]


class CompactTransformerRecipe(CompactRecipe):
    """Each example is two swaps: a stranger onto the target, and, for true supervision, the target's own person."""

    plan = Plan(50_000, batch=4, rate=1e-3, loss_networks=_LOSS_NETWORKS)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.mesh = MeshGenerator(device)
        self.network = self.transformer = transformer.FaceTransformer(transformer.PRESETS["compact"])
        _start_at_zero(self.transformer.tail[2])

    def example(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        source, target = random.integers(len(self.faces), size=2).tolist()
        return (
            self.photo("source", source)
            | self.photo("target", target)
            | self.photo("own", self.faces.another_of(target, random))
        )

    def forward(self, batch: Tensors) -> Tensors:
        count = len(batch["target mesh"])
        joined = {f"both {name}": torch.cat([batch[f"source {name}"], batch[f"own {name}"]]) for name in self.columns}
        with self.geometry():
            targets = self.crops(batch, "target", SIZE)[list(range(count)) * 2]
            layers = self.mesh.layers(appearance_of(self.crops(joined, "both", SIZE), self.mesh.model), targets, Look())
            render, target, guide = network_inputs(layers)
        output, query = self.transformer(render, target, target, guide)
        swapped, rebuilt = self.finish(layers, output).chunk(2)
        real, wanted = layers.target.chunk(2)
        outputs = {
            "swapped": swapped,
            "rebuilt": rebuilt,
            "real": real,
            "wanted": wanted,
            "render": (render[:count] + 1) / 2,
        }
        return outputs | {"feature": F.l1_loss(query[:count], self.transformer.semantic_extractor(guide[:count]))}

    def losses(self, batch: Tensors) -> Tensors:
        return self.identity_losses(batch) | {
            "reconstruction": 4 * self.distance(batch["rebuilt"], batch["wanted"]),
            "adversarial": 0.1 * self.realism_loss(batch),
            "feature": 0.2 * batch["feature"],
        }


class CompactFaceSwapperRecipe(CompactRecipe):
    """The mesh generator, which sees the whole source, is the teacher."""

    plan = Plan(50_000, batch=8, rate=1e-3, loss_networks=_LOSS_NETWORKS)

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        super().__init__(faces, settings, device)
        self.coder = Coder(device)
        self.network = self.swapper = faceswapper.FaceSwapper(faceswapper.PRESETS["compact"])
        _start_at_zero(self.swapper.org_decoder.to_rgb)
        for layer in self.swapper.modules():
            if isinstance(layer, faceswapper.Denormalisation):
                _start_at_zero(layer.fc)

    def forward(self, batch: Tensors) -> Tensors:
        mesh = self.coder.mesh
        with self.geometry():
            sources, targets = self.crops(batch, "source", 160), self.crops(batch, "target", SIZE)
            code = self.coder.encode(sources)
            layers = self.coder.plain_render(code, targets, Look())
            teacher = mesh.render(appearance_of(sources, mesh.model), targets, Look()).colour
            inputs = self.coder.inputs(code, layers)
        swapped = self.finish(layers, self.swapper(*inputs))
        return {"swapped": swapped, "real": layers.target, "teacher": teacher, "render": (inputs[1][:, :3] + 1) / 2}

    def losses(self, batch: Tensors) -> Tensors:
        return self.identity_losses(batch) | {
            "teacher": 3 * self.distance(batch["swapped"], batch["teacher"]),
            "adversarial": 0.1 * self.realism_loss(batch),
        }
