"""How the compact generators are told whom to make: a vector, spread over the face by its place in the atlas."""

import torch.nn.functional as F
from torch import Tensor, nn

# The vector holds the source's embedding, what the render's description lacks of the source's, and its shape code.
BY_EMBEDDING = 128 + 128 + 80
BY_FEATURES = BY_EMBEDDING + 512  # the description goes on with the encoder's features, which keep more of a face
_MAP = (8, 20, 20)


class Steering(nn.Module):
    """Each point of the face has its own linear reading of the vector, whatever the pose."""

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.to_atlas = nn.Linear(length, _MAP[0] * _MAP[1] * _MAP[2])
        self.widen = nn.Conv2d(_MAP[0], width, 3, padding=1)

    def forward(self, steering: Tensor, guide: Tensor, size: int) -> Tensor:
        """(B, width, size, size). The guide's first channels are atlas x and y, opacity, and where the mesh is."""
        guide = F.avg_pool2d(guide[:, :4], int(guide.shape[-1]) // size)
        on_mesh = guide[:, 3:]
        places = (guide[:, :2] / on_mesh.clamp_min(1e-3)).permute(0, 2, 3, 1)
        atlas = self.to_atlas(steering).unflatten(1, _MAP)
        return self.widen(F.grid_sample(atlas, places, align_corners=False) * on_mesh)
