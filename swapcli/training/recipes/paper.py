"""Both papers' training, with their losses, weights and optimisers."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.errors import UsageError
from swapcli.evaluation.perceptual import load_imagenet_weights
from swapcli.faces import recognise
from swapcli.generators.paper import authors_view, transformer_view
from swapcli.networks import faceswapper, transformer
from swapcli.networks.critics import PatchCritic
from swapcli.networks.parser import FACE, Part
from swapcli.networks.vgg import Vgg19
from swapcli.training.dataset import FaceSet
from swapcli.training.likeness import Likeness
from swapcli.training.losses import adversarial_loss, contextual_loss, critic_loss
from swapcli.training.recipe import Plan, Settings, Tensors
from swapcli.training.recipes.pairs import PairRecipe


def _gram(features: Tensor) -> Tensor:
    scaled = features.flatten(2).float() / features[0].numel() ** 0.5
    return scaled @ scaled.mT


class PaperFaceSwapperRecipe(PairRecipe):
    """Symmetric: each pair gives both swaps and both reconstructions. Where paper and release differ, the release."""

    plan = Plan(
        60_000, batch=8, rate=1e-4, average=0.999, anneal=False, loss_networks={"recognizer": "ArcFace IR-SE50"}
    )

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        if not settings.recognizer:
            raise UsageError("the paper trains against ArcFace IR-SE50: pass it, or another model, with --recognizer")
        super().__init__(faces, settings, device)
        self.likeness = Likeness(settings.recognizer, device)
        self.trained_against |= self.likeness.record
        self.network = self.swapper = faceswapper.FaceSwapper(faceswapper.PRESETS["paper"])
        self.critic = self.discriminator = faceswapper.discriminator()
        for layer in (*self.swapper.modules(), *self.discriminator.modules()):
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def optimisers(self, module: nn.Module, rate: float) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(module.parameters(), rate, (0.0, 0.99), weight_decay=1e-4)]

    def forward(self, batch: Tensors) -> Tensors:
        views = [authors_view(self.crops(batch, role)) for role in ("source", "target")]
        image, face, landmarks = (
            torch.cat([getattr(view, name) for view in views]) for name in ("image", "face", "landmarks")
        )
        code, attributes = self.swapper.id_encoder(image), self.swapper.attr_encoder(image)
        *own_levels, rebuilt = self.swapper.org_decoder(attributes, code, face, landmarks)
        *levels, swapped = self.swapper.org_decoder(attributes, code.roll(len(code) // 2, 0), face, landmarks)
        background, style, mask = [], [], face
        for own, level in zip(own_levels, levels, strict=True):
            mask = F.interpolate(mask, level.shape[2:], mode="bilinear")
            background.append(((own - level) * (1 - mask)).abs().mean())
            style.append(F.l1_loss(_gram(own * mask), _gram(level * mask)))
        outputs = {"image": image, "landmarks": landmarks, "rebuilt": rebuilt, "swapped": swapped}
        return outputs | {"background": torch.stack(background).mean(), "style": torch.stack(style).mean()}

    def _judge(self, image: Tensor, batch: Tensors) -> list[Tensor]:
        return [self.discriminator(torch.cat([image, batch["landmarks"]], 1))]

    # A mean over both directions is half their sum, hence the factors of 2.

    def critic_losses(self, batch: Tensors) -> Tensors:
        image = batch["image"].requires_grad_()
        real = self._judge(image, batch)
        (slope,) = torch.autograd.grad(real[0].sum(), image, create_graph=True)
        return {
            "critic": 2 * critic_loss(real, self._judge(batch["swapped"], batch)),
            "r1": slope.square().sum((1, 2, 3)).mean(),
        }

    def losses(self, batch: Tensors) -> Tensors:
        image, swapped = batch["image"], batch["swapped"]
        sources, results = (
            self.likeness(F.adaptive_avg_pool2d(x, recognise.SIZE))[0]
            for x in (image.roll(len(image) // 2, 0), swapped)
        )
        return {
            "identity": 2 * 10 * (1 - (sources * results).sum(1)).mean(),
            "reconstruction": 2 * F.l1_loss(batch["rebuilt"], image),
            "background": 2 * batch["background"],
            "style": 2 * 2 * batch["style"],
            "adversarial": 2 * adversarial_loss(self._judge(swapped, batch)),
        }

    def pictures(self, batch: Tensors) -> list[Tensor]:
        image = batch["image"]
        return [(row + 1) / 2 for row in (image.roll(len(image) // 2, 0), image, batch["swapped"], batch["rebuilt"])]


class PaperTransformerRecipe(PairRecipe):
    plan = Plan(150_000, batch=4, rate=2e-4, average=0, anneal=False, loss_networks={"perceptual": "vgg19"})

    def __init__(self, faces: FaceSet, settings: Settings, device: torch.device) -> None:
        self.network = self.transformer = transformer.FaceTransformer(transformer.PRESETS["paper"])
        self.critic = self.discriminator = PatchCritic(3 + len(Part), compact=False)
        self.vgg = Vgg19(("relu3_2", "relu4_2", "relu5_2")).to(device)
        if settings.perceptual != "untrained":
            assert isinstance(self.transformer.values, Vgg19)
            load_imagenet_weights(self.transformer.values)
            load_imagenet_weights(self.vgg)
        super().__init__(faces, settings, device)
        self.trained_against["perceptual"] = settings.perceptual or "vgg19"

    def optimisers(self, module: nn.Module, rate: float) -> list[torch.optim.Optimizer]:
        return [
            torch.optim.Adam([weight for weight in module.parameters() if weight.requires_grad], rate, (0.5, 0.999))
        ]

    def forward(self, batch: Tensors) -> Tensors:
        source = transformer_view(self.crops(batch, "source"))[0]
        face, background, semantics = transformer_view(self.crops(batch, "target"))
        swapped, query = self.transformer(source, face, background, semantics)
        feature = F.l1_loss(query, self.transformer.semantic_extractor(semantics))
        return {
            "source": source,
            "target": face + background,
            "semantics": semantics,
            "swapped": swapped,
            "feature": feature,
        }

    def _judge(self, name: str, batch: Tensors) -> list[Tensor]:
        return self.discriminator(torch.cat([batch[name], batch["semantics"]], 1))

    def critic_losses(self, batch: Tensors) -> Tensors:
        return {"critic": 10 * critic_loss(self._judge("target", batch), self._judge("swapped", batch))}

    def losses(self, batch: Tensors) -> Tensors:
        swapped = batch["swapped"]
        inner, source = self.vgg(swapped * batch["semantics"][:, FACE].sum(1, keepdim=True)), self.vgg(batch["source"])
        inner[0], source[0] = F.avg_pool2d(inner[0], 2), F.avg_pool2d(source[0], 2)
        return {
            "feature": 5 * batch["feature"],
            "adversarial": 10 * adversarial_loss(self._judge("swapped", batch)),
            "perceptual": 0.001 * F.l1_loss(self.vgg(swapped)[1], self.vgg(batch["target"])[1]),
            "contextual": torch.stack([contextual_loss(x, y) for x, y in zip(inner, source, strict=True)]).sum(),
        }

    def pictures(self, batch: Tensors) -> list[Tensor]:
        return [(batch[name] + 1) / 2 for name in ("source", "target", "swapped")]
