"""What a frozen recogniser makes of a face, in a form that gradients pass through."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.faces.recognise import SIZE, recogniser_model
from swapcli.generators.reframe import arcface_frames, reframe
from swapcli.resample import resized

TRAITS = 80  # for each feature map
_COMPONENTS = 640  # of a feature map, among which its traits are sought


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


class Traits:
    """The directions in a feature map along which people differ most: Fisher's discriminants.

    An embedding is trained to spread people evenly, so it makes less of broad resemblance than a viewer does.
    """

    def __init__(self, features: np.ndarray, albums: Sequence[np.ndarray], device: torch.device) -> None:
        """`features` is (N, D); each album lists the rows of one person."""
        rows = torch.from_numpy(features[np.concatenate(albums)]).float()
        mean = rows.mean(0)
        axes = torch.svd_lowrank(rows.sub_(mean), min(_COMPONENTS, *rows.shape), niter=1)[2]
        reduced = (rows @ axes).double()
        apart = torch.cat([album - album.mean(0) for album in reduced.split([len(album) for album in albums])])
        variance, directions = torch.linalg.eigh(apart.T.cov())
        whiten = directions * (variance + 0.01 * variance.mean()).rsqrt()
        widest = torch.linalg.eigh((reduced @ whiten).T.cov())[1][:, -TRAITS:]
        self.mean, self.axes = mean.to(device), (axes @ (whiten @ widest).float()).to(device)

    def __call__(self, features: Tensor) -> Tensor:
        """Unit vectors (B, 80)."""
        return F.normalize((features.float() - self.mean) @ self.axes)
