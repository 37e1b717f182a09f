"""EdgeFace-XS (George et al. 2024), the bystander's teacher, from its authors' `edgeface_xs_q.pt`."""

import warnings
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from swapcli.errors import UsageError
from swapcli.networks.bystander import EMBEDDING

_GAIN = 25  # brings its maps to about unit variance
# How many blocks of each stage are lessons by themselves. The rest are learnt along with the next halving, or the head.
_LESSONS = (3, 2, 7, 2)
_PACKED = "._packed_params._packed_params"


class EdgeFace(nn.Module):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.model: Any = timm.create_model("edgenext_x_small", num_classes=EMBEDDING)
        try:
            with warnings.catch_warnings(action="ignore"):  # torch is giving up quantised tensors
                stored = torch.load(path, "cpu", weights_only=True)
            for name in [name.removesuffix(_PACKED) for name in stored if name.endswith(_PACKED)]:
                weight, stored[f"{name}.bias"] = stored[name + _PACKED]
                stored[f"{name}.weight"] = weight.dequantize()
            self.load_state_dict({name: stored[name] for name in self.state_dict()})
        except Exception as error:
            raise UsageError(f"{path}: the bystander can learn only from EdgeFace's edgeface_xs_q.pt") from error

    def forward(self, crops: Tensor) -> list[Tensor]:
        """What each of the bystander's blocks should give: maps with their channels last, then the embedding."""
        x, maps = self.model.stem(crops), []
        for stage, lessons in zip(self.model.stages, _LESSONS, strict=True):
            for number, layer in enumerate([stage.downsample, *stage.blocks]):
                x = layer(x)
                if number <= lessons:
                    maps.append(_GAIN * x.permute(0, 2, 3, 1))
        return [*maps, _GAIN * self.model.forward_head(x)]
