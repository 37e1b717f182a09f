"""Loss terms that several recipes use."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.faces.recognise import SIZE, recogniser_model
from swapcli.generators.reframe import arcface_frames, reframe
from swapcli.resample import resized


def _in_float32(layer: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """A strided depthwise convolution has no fast backward pass in bfloat16."""
    return torch.autocast("cpu", enabled=False)(lambda x: layer(x.float()).to(x.dtype))


class Likeness:
    """A frozen recogniser that gradients pass through."""

    def __init__(self, choice: str | None, device: torch.device) -> None:
        self.model = recogniser_model(choice)
        self.network = self.model.build().eval().requires_grad_(False).to(device)
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        for layer in self.network.modules():
            if isinstance(layer, nn.Conv2d) and layer.groups > 1 and layer.stride != (1, 1):
                layer.forward = _in_float32(layer.forward)  # type: ignore[method-assign, assignment]
        self.record = {"recognizer": self.model.name, "recognizer keys": [self.model.key, *self.model.teachers]}

    def __call__(self, crops: Tensor) -> Tensor:
        """Unit embeddings of ArcFace crops in [-1, 1]."""
        return F.normalize(self.network(crops.contiguous(memory_format=torch.channels_last)).float())

    def perturbed(self, image: Tensor, mesh: Tensor) -> Tensor:
        """Embeddings after a random mirror, shift, blur and noise, so that only real likeness pays."""
        frames = arcface_frames(mesh)
        frames[:, :2] += torch.randn_like(frames[:, :2]) * 0.03
        frames[::2, 0] *= -1
        with torch.autocast(image.device.type, enabled=False):  # positions need full precision
            crops = reframe(resized(resized(image, int(torch.randint(56, 112, ()))), 128), frames, SIZE)
        return self(crops * 2 - 1 + 0.03 * torch.randn_like(crops))


def critic_loss(real: Sequence[Tensor], fake: Sequence[Tensor]) -> Tensor:
    """The log loss, averaged over scales."""
    return torch.stack([F.softplus(-r).mean() + F.softplus(f).mean() for r, f in zip(real, fake, strict=True)]).mean()


def adversarial_loss(fake: Sequence[Tensor]) -> Tensor:
    """Its non-saturating counterpart for the generator."""
    return torch.stack([F.softplus(-logits).mean() for logits in fake]).mean()


def contextual_loss(swap: Tensor, source: Tensor, bandwidth: float = 0.1) -> Tensor:
    """-log CX (Mechrez et al. 2018) between feature maps: each of the swap's should have a twin in the source."""
    centre = source.mean((2, 3), keepdim=True)
    x, y = (F.normalize((maps - centre).flatten(2).float()) for maps in (swap, source))
    distance = (1 - x.mT @ y).float().clamp_min(0)
    relative = distance / (distance.amin(2, keepdim=True) + 1e-3)
    return -((1 - relative) / bandwidth).softmax(2).amax(2).mean(1).log().mean()
