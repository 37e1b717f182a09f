"""The source's eyeballs under the target's gaze. They move rigidly behind the lids, so they stay out of the atlas."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.faces.pose import gaps
from swapcli.faces.topology import IRISES, LEFT_EYE, RIGHT_EYE
from swapcli.generators.colour import saturation
from swapcli.generators.cover import wears_glasses
from swapcli.generators.imaging import average, blur, grey, pixel_grid, ramp, spread, to_exposure
from swapcli.networks.parser import FACE
from swapcli.resample import sample

SIZE = 96  # of one eye's patch
EYE_BAND = 0.39, 0.58  # the shares of an aligned crop's height between which the eyes always lie
_REACH = 3.0  # iris radii from its centre to its edge
_MOST_TINT = 0.2  # of an eye's white; more is the colour of the light


def _light(skin: Tensor) -> Tensor:
    """The light on the eyes, judged by the skin beside them. About half of skin's colour is its own."""
    return torch.lerp(grey(skin), skin, 0.55)


def _discs(mesh: Tensor) -> tuple[Tensor, Tensor]:
    """The irises' centres (B, 2, 2), and their radius (B, 1, 1). The wider is the less foreshortened."""
    points = mesh[:, torch.tensor(IRISES, device=mesh.device), :2]
    return points[:, :, 0], (points[:, :, 1] - points[:, :, 3]).norm(dim=2).amax(1)[:, None, None] / 2


def _opening(lids: Tensor, where: Tensor) -> Tensor:
    """(N, 1, H, W): how far positions (N, 2, H, W) are from the nearer of the lids (N, 2, 9, 2); negative outside."""
    x, y = where.flatten(2).unbind(1)
    heights = []
    for lid in lids.unbind(1):
        xs, ys = lid[..., 0].cummax(1).values.contiguous(), lid[..., 1]
        right = torch.searchsorted(xs, x.contiguous()).clamp(1, xs.shape[1] - 1)
        along = (x - xs.gather(1, right - 1)) / (xs.gather(1, right) - xs.gather(1, right - 1) + 1e-5)
        heights.append(torch.lerp(ys.gather(1, right - 1), ys.gather(1, right), along.clamp(0, 1)))
    return (y - heights[0]).minimum(heights[1] - y).view_as(where[:, :1])


def around_irises(mesh: Tensor, grid: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """For each eye: where a grid in iris radii lies in the crop, and which of its points are between the lids."""
    centre, radius = _discs(mesh)
    lids = mesh[:, torch.tensor([LEFT_EYE, RIGHT_EYE], device=mesh.device), :2]
    for side in (0, 1):
        where = centre[:, side, :, None, None] + grid * radius[..., None]
        yield where, ramp(_opening(lids[:, side], where) / radius[..., None], 0.02, 0.2)


def from_iris(mesh: Tensor, where: Tensor) -> tuple[Tensor, Tensor]:
    """Positions (B, 2, H, W) in radii from the nearer iris's centre, and 1 where that is the right one."""
    centre, radius = _discs(mesh)
    right = (where[:, :1] > centre[..., 0].mean(1)[:, None, None, None]).float()
    own = torch.lerp(centre[:, 0, :, None, None], centre[:, 1, :, None, None], right)
    return (where - own) / radius[..., None], right


def cut_eyes(crops: Crops, tone: Tensor, direction: Tensor) -> Tensor:
    """(B, 4, 96, 192): both eyes around their irises, as exposure less the light's, and how far to trust each point."""
    grid = pixel_grid(SIZE, tone.device) * _REACH
    # Behind lenses, eyes are veiled and look dead.
    in_view = ramp(gaps(crops.mesh)[:, 1:3], 0.035, 0.06) * (1 - wears_glasses(crops.parts)[..., 0, 0])
    # Seen from the side, an iris is narrow and off its centre, which makes a squint.
    in_view = in_view * ramp(direction[:, :2].norm(dim=1, keepdim=True), 0.52, 0.42)
    iris = ramp(grid.norm(dim=1, keepdim=True), 1.06, 0.94)
    patches, worths, whites = [], [], []
    for side, (where, known) in enumerate(around_irises(crops.mesh, grid)):
        exposure = to_exposure(sample(crops.image, where, "bicubic").clamp(0, 1)) - _light(tone)
        shown = average(sample(crops.parts[:, FACE].sum(1, keepdim=True), where), known)
        white, dark = (average(exposure, known * zone) for zone in (1 - iris, iris))
        # Behind the lids the iris and the white go on, each in its own colour.
        behind = spread(exposure, known * (1 - iris), 0.1, white).lerp(spread(exposure, known * iris, 0.1, dark), iris)
        cast = F.softshrink(white - grey(white), _MOST_TINT)
        patches.append(
            torch.cat([behind.lerp(exposure, known) - cast, ramp(blur(known, 0.12).maximum(iris), 0.02, 0.3)], 1)
        )
        # A squint or a blur leaves a smudge with no iris in it.
        distinct = ramp(
            grey(white) - average(grey(exposure), known * ramp(grid.norm(dim=1, keepdim=True), 0.8, 0.4)), 0.15, 0.45
        )
        worths.append(ramp(shown, 0.7, 0.9) * in_view[:, side, None, None, None] * distinct)
        whites.append(grey(white))
    # One eye of each person would not match, nor would one in shadow, so the better one stands in for the other.
    shaded = ramp(whites[1] - whites[0], 0.5, 0.9), ramp(whites[0] - whites[1], 0.5, 0.9)
    worths = [worths[side] * (1 - shaded[side] * worths[1 - side]) for side in (0, 1)]
    worth, best = torch.cat([each.expand(-1, -1, -1, SIZE) for each in worths], 3), torch.maximum(*worths)
    both = torch.cat(patches, 3)
    exposure, extent = torch.lerp(both, both.flip(3), ramp(best - worth, 0.1, 0.4)).split((3, 1), 1)
    return torch.cat([exposure, extent * best], 1)


def draw_eyes(eyes: Tensor, mesh: Tensor, where: Tensor, skin: Tensor, tone: Tensor) -> tuple[Tensor, Tensor]:
    """Exposure and trust at positions (B, 2, H, W) in the target's crop, lit like the `skin` there."""
    place, right = from_iris(mesh, where)
    x, y = (place / _REACH).clamp(-0.98, 0.98).split(1, 1)
    exposure, trust = sample(eyes, torch.cat([x / 2 + right - 0.5, y], 1)).split((3, 1), 1)
    return torch.lerp(grey(exposure), exposure, saturation(tone)) + _light(skin), trust
