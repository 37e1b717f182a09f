"""The atlas: a flat, left-right symmetric chart in which every face's features lie at the same place."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.faces.topology import FOLDS, LEFT_EYE, LIDS, MOUTH, OPENINGS, OVAL, RIGHT_EYE
from swapcli.generators.imaging import constant, ramp
from swapcli.generators.raster import interpolate, nearest_triangles
from swapcli.resample import resized

_DRAWN = 512  # the regions are drawn at this size


class Atlas:
    def __init__(self, uv: Tensor, triangles: Tensor) -> None:
        """`uv` (468, 2) in [-1, 1] is each vertex's place; `triangles` leave the eyes and the mouth open."""
        self.uv = uv
        bridges = [
            triangle
            for upper, lower in OPENINGS
            for n in range(len(upper) - 1)
            for triangle in ((upper[n], upper[n + 1], lower[n]), (upper[n + 1], lower[n + 1], lower[n]))
            if len(set(triangle)) == 3
        ]
        self.triangles = torch.cat([triangles.long(), torch.tensor(bridges, device=uv.device)])
        self._depths = {
            "face": self._depth_inside(OVAL),
            "eyes": self._depth_inside(*(upper + lower[::-1] for upper, lower in (LEFT_EYE, RIGHT_EYE))),
            "mouth": self._depth_inside(MOUTH[0] + MOUTH[1][::-1]),
        }
        self._depths["openings"] = self._depths["eyes"].maximum(self._depths["mouth"])
        for region, outline in (("folds", FOLDS), ("lids", LIDS)):
            left = self._depth_inside(outline)
            self._depths[region] = left.maximum(left.flip(3))
        self.depth = constant(self._depth)
        self.opacity = constant(self._opacity)
        self._cover = constant(self._covering_triangles)

    def _depth_inside(self, *outlines: tuple[int, ...]) -> Tensor:
        mask = np.zeros((_DRAWN, _DRAWN), np.uint8)
        pixels = (self.uv.cpu().numpy() + 1) * (_DRAWN / 2) - 0.5
        cv2.fillPoly(mask, [(pixels[list(outline)] * 16).round().astype(np.int32) for outline in outlines], 1, shift=4)
        inside, outside = (cv2.distanceTransform(side, cv2.DIST_L2, 5) for side in (mask, 1 - mask))
        return torch.from_numpy(inside - outside)[None, None].to(self.uv.device) * (2 / _DRAWN)

    def _depth(self, region: str, size: int) -> Tensor:
        """(1, 1, size, size): how deep a point is in one of the regions named above; negative outside."""
        return resized(self._depths[region], size)

    def skin(self, size: int) -> Tensor:
        """(1, 1, size, size): the face without its eyes and the mouth's opening."""
        return ramp(self.depth("face", size), 0, 0.03) * ramp(self.depth("openings", size), 0.01, -0.01)

    def _opacity(self, size: int) -> Tensor:
        """(1, 1, size, size): the skin that a swap replaces. It fades out slowly across the forehead."""
        height = torch.linspace(-1, 1, size, device=self.uv.device)[:, None]
        feather = 0.05 + 0.11 * ramp(height, -0.55, -0.9)
        openings = (self.depth("eyes", size) - 0.015).maximum(self.depth("mouth", size))
        return ramp(self.depth("face", size) / feather, 0.05, 1) * ramp(openings, 0.012, -0.018)

    def _covering_triangles(self, size: int) -> Tensor:
        """The triangle over each pixel; outside the face, the closest, so that sampling has no edge."""
        nearest = nearest_triangles(F.pad(self.uv, (0, 1))[None], self.triangles, size)[0].cpu().numpy()
        empty = (nearest < 0).astype(np.uint8)
        closest = cv2.distanceTransformWithLabels(empty, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
        return torch.from_numpy(nearest[nearest >= 0][closest.astype(int) - 1])[None].to(self.uv.device)

    def positions(self, mesh: Tensor, size: int) -> Tensor:
        """(B, 2, size, size): where each point of the atlas is in the crop. Sampling a crop there unwraps it."""
        exact = min(size, 256)
        return resized(interpolate(self.uv[None], self.triangles, self._cover(exact), mesh[..., :2]), size)


def density(positions: Tensor) -> Tensor:
    """(B, 1, H, W): the crop's area for each unit of the atlas; negative where the surface faces away."""
    down, across = torch.gradient(positions, spacing=2 / positions.shape[-1], dim=(2, 3))
    return across[:, :1] * down[:, 1:] - across[:, 1:] * down[:, :1]
