"""A target with its new face shape: where everything moves, and what may be painted."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.topology import MOUTH, VERTICES
from swapcli.generators.atlas import Atlas
from swapcli.generators.cover import face_and_cover
from swapcli.generators.imaging import blur, centres, pixel_grid, ramp
from swapcli.generators.raster import interpolate, nearest_triangles
from swapcli.generators.window import Window
from swapcli.networks.parser import SIZE, Part
from swapcli.resample import resized, sample

_FLOW_GRID = 32


@dataclass(frozen=True)
class Scene:
    """Maps are (B, C, G, G), on a grid that is coarser than a large crop."""

    mesh: Tensor  # (B, 468, 3), in its new shape
    flow: Tensor  # from each pixel to its place in the target
    uv: Tensor  # its place in the atlas, multiplied by `on_mesh`
    on_mesh: Tensor
    visible: Tensor  # 1 where the face shows, 0 where something is in front of it
    moved: Tensor  # 1 wherever the flow changes the picture

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(*(field[rows] for field in vars(self).values()))

    def origins(self, size: int) -> Tensor:
        """(B, 2, size, size): sampling the target there gives it its new shape."""
        return pixel_grid(size, self.flow.device) + resized(self.flow, size)

    def free(self) -> Tensor:
        """(B, 1, 32, 32): where a further flow may act. It moves the outline too, but nothing that crosses the face."""
        return ramp(blur(resized(self.moved, _FLOW_GRID), 0.05), 0.7, 1)

    def new_skin(self, atlas: Atlas) -> Tensor:
        """Where a swap differs from its target, apart from the eyeballs."""
        return sample(atlas.opacity(SIZE), self.uv) * self.on_mesh * self.visible

    def atlas_in(self, window: Window) -> tuple[Tensor, Tensor]:
        """Atlas coordinates, and where they hold."""
        both = window.fine(torch.cat([self.uv, self.on_mesh], 1))
        return both[:, :2] / both[:, 2:].clamp_min(1e-3), both[:, 2:]


def stage(targets: Crops, offsets: Tensor, atlas: Atlas) -> Scene:
    """Move the mesh by `offsets` (B, 468, 3). Whatever crosses the face stays where it is."""
    mesh, parts = targets.mesh[:, :VERTICES], targets.parts
    grid = SIZE if targets.size <= 512 else 2 * SIZE
    face, cover = face_and_cover(parts)
    inner = ramp(_splat(mesh, mesh[..., :0], 0.09)[1], 12, 20)  # hair counts as crossing only well inside the outline
    crossing = ramp(1.4 * cover + (1 - face) * resized(inner, SIZE), 0.3, 0.7)
    crossing = crossing * ramp(_from_mouth(mesh), 1.1, 1.5)  # a tongue can pass for an object
    pinned = ramp(blur(crossing, 0.02), 0.02, 0.25)
    offsets = offsets * (1 - _held(mesh, pinned, atlas))
    moved_mesh = mesh + offsets

    nearest = nearest_triangles(moved_mesh, atlas.triangles, grid)
    values = torch.cat([atlas.uv.expand(len(mesh), -1, -1), -offsets[..., :2]], 2)
    uv, exact = interpolate(moved_mesh, atlas.triangles, nearest, values).split(2, 1)
    on_mesh = (nearest >= 0)[:, None].float()

    # The surroundings follow the outline, less and less with distance.
    near, near_weight = _splat(moved_mesh, -offsets[..., :2], 0.05)
    far, far_weight = _splat(moved_mesh, -offsets[..., :2], 0.16)
    edge = ramp(pixel_grid(_FLOW_GRID, mesh.device).abs().amax(1, keepdim=True), 0.97, 0.8)
    around = (near + 0.05 * far) / (near_weight + 0.05 * far_weight + 0.12) * edge
    interior = resized(ramp(blur(resized(on_mesh, 64), 0.04), 0.6, 0.98), grid) * on_mesh
    free = 1 - resized(pinned, grid)
    flow = torch.lerp(resized(around, grid), exact, interior) * free
    moved = ramp(resized(far_weight * edge, grid), 0.05, 0.3) * ramp(free, 0, 0.05)

    paintable = ramp(face - parts[:, Part.MOUTH, None] * 0.5, 0.15, 0.55)
    paintable = paintable * ramp(cover, 0.45, 0.2)  # thin frames are never certain
    # Where the mesh overshoots, the silhouette must stay the target's own: the parser's is ragged when seen large.
    paintable = paintable * ramp(blur(parts[:, Part.BACKGROUND, None], 0.018), 0.5, 0.08)
    if targets.consecutive:  # a hard edge crawls in motion, most of all on a small face
        soft, glasses = blur(paintable, 4.5 / targets.size), ramp(blur(parts[:, Part.LENS, None], 0.06), 0.02, 0.1)
        paintable = torch.lerp(soft, soft.minimum(paintable), glasses)
    visible = sample(paintable, pixel_grid(grid, mesh.device) + flow)
    return Scene(moved_mesh, flow * moved, uv, on_mesh, visible, moved)


def _held(mesh: Tensor, pinned: Tensor, atlas: Atlas) -> Tensor:
    """(B, 468, 1). New skin can slide under what is pinned. The target's own outline, teeth and eyes cannot."""
    coarse = resized(pinned, _FLOW_GRID)
    nearby = ramp(torch.cat([blur(coarse, 0.08), blur(coarse, 0.025)], 1), 0, 0.55)
    depths = torch.cat([atlas.depth(region, 64) for region in ("face", "mouth", "eyes")], 1)
    near, touching = sample(nearby, mesh[..., :2].mT[..., None]).unbind(1)
    face, mouth, eyes = sample(depths, atlas.uv.T[None, ..., None]).unbind(1)
    return (near * ramp(face.minimum(-mouth), 0.3, 0.05)).maximum(touching * ramp(eyes, -0.2, -0.04))


def _from_mouth(mesh: Tensor) -> Tensor:
    """(B, 1, 128, 128): 0 at the centre of the mouth's opening, and 1 on the ellipse that fills it."""
    lips = mesh[:, [*MOUTH[0], *MOUTH[1]], :2, None, None]
    low, high = lips.amin(1), lips.amax(1)
    return ((2 * pixel_grid(SIZE, mesh.device) - low - high) / (high - low + 1e-3)).square().sum(1, keepdim=True).sqrt()


def _splat(points: Tensor, values: Tensor, sigma: float) -> tuple[Tensor, Tensor]:
    """Gaussian-weighted sums on the flow grid: of per-vertex values (B, V, C), and of the weights themselves."""
    distance = centres(_FLOW_GRID, points.device)[:, None] - points.mT[:, :2, None].contiguous()
    across, down = distance.square_().mul_(-0.5 / sigma**2).clamp_min_(-20).exp_().unbind(1)
    weighted = torch.cat([values.mT, torch.ones_like(points.mT[:, :1])], 1)[:, :, None] * down[:, None]
    sums = (weighted.flatten(1, 2) @ across.mT).unflatten(1, (-1, _FLOW_GRID))
    return sums[:, :-1], sums[:, -1:]
