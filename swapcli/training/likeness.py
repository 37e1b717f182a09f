"""What a frozen recogniser makes of a face, in a form that gradients pass through."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.faces.recognise import SIZE, recogniser_model
from swapcli.generators.reframe import arcface_frames, reframe
from swapcli.resample import resized


def _in_float32(layer: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """A strided depthwise convolution has no fast backward pass in bfloat16."""
    return torch.autocast("cpu", enabled=False)(lambda x: layer(x.float()).to(x.dtype))


class Likeness(nn.Module):
    def __init__(self, choice: str | None, device: torch.device) -> None:
        super().__init__()
        self.model = recogniser_model(choice, with_maps=True)
        self.network = self.model.build().eval().requires_grad_(False).to(device)
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        for layer in self.network.modules():
            if isinstance(layer, nn.Conv2d) and layer.groups > 1 and layer.stride != (1, 1):
                layer.forward = _in_float32(layer.forward)  # type: ignore[method-assign, assignment]
        self.record = {"recognizer": self.model.name, "recognizer keys": [self.model.key, *self.model.teachers]}

    def forward(self, crops: Tensor) -> list[Tensor]:
        """For ArcFace crops in [-1, 1]: unit embeddings, then any feature maps, flat."""
        outputs = self.network(crops.contiguous(memory_format=torch.channels_last))
        embedding, *maps = [outputs] if isinstance(outputs, Tensor) else outputs
        return [
            F.normalize(embedding.float()),
            *(F.avg_pool2d(x.float(), int(x.shape[-1]) // 7).flatten(1) for x in maps),
        ]

    def perturbed(self, image: Tensor, mesh: Tensor) -> list[Tensor]:
        """The same after a random mirror, shift, blur and noise, so that only real likeness pays."""
        frames = arcface_frames(mesh)
        frames[:, :2] += torch.randn_like(frames[:, :2]) * 0.03
        frames[::2, 0] *= -1
        with torch.autocast(image.device.type, enabled=False):  # positions need full precision
            crops = reframe(resized(resized(image, int(torch.randint(56, 112, ()))), 128), frames, SIZE)
        return self(crops * 2 - 1 + 0.03 * torch.randn_like(crops))
