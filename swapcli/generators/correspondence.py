"""A picture of what Face Transformer matched."""

import torch
from torch import Tensor

from swapcli.generators.imaging import pixel_grid
from swapcli.networks.transformer import FaceTransformer
from swapcli.resample import resized
from swapcli.runtime import Engine


@torch.no_grad()
def picture_of_matches(engine: Engine, source: Tensor, target: Tensor, semantics: Tensor) -> Tensor:
    """(3, H, 3H) in [0, 1]: the source, tinted by position; the target, tinted as its matches are; the moved source."""
    network = engine.build().eval().to(source.device)
    assert isinstance(network, FaceTransformer)
    features, query, key = network.match(source, target, semantics)
    place = (pixel_grid(source.shape[-1], source.device) * 0.8 + 0.5).clamp(0, 1)
    tint = torch.cat([place, 1 - place.mean(1, keepdim=True)], 1)
    _, moved_tint, moved = network.transfer(query, key, [features, tint, source])
    panels = ((source + 1) / 4 + tint / 2, (target + 1) / 4 + moved_tint / 2, (moved + 1) / 2)
    return torch.cat([resized(panel, 384) for panel in panels], 3)[0]
