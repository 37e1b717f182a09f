"""Making a swap a part of its picture. The polisher gives it the target's light and tones, and takes out blotches.

It takes out some likeness with them, so it comes before the sketch, which puts that back.
"""

import torch
from torch import Tensor

from swapcli.generators.correction import SIZE, WINDOW, Correction, broad_of, in_crop
from swapcli.generators.face_model import face_model
from swapcli.generators.imaging import average, blur, exposure_slope, grey, ramp, spread, to_colour, to_exposure
from swapcli.generators.mesh import Layers
from swapcli.generators.scene import Scene
from swapcli.networks.polisher import Polisher
from swapcli.resample import resized
from swapcli.runtime import Engine
from swapcli.weights.store import shipped

_SLIGHT = 0.24  # shading, in exposure, of which half is left out: it mends something, but costs too much likeness


def _detail(exposure: Tensor) -> Tensor:
    return exposure - blur(exposure, 0.04)


def seen_by_polisher(swap: Tensor, target: Tensor, scene: Scene, skin: Tensor) -> Tensor:
    """(B, 12, 96, 96), from the exposures of crops at 128 px."""
    level = swap - 0.7 * average(grey(swap), skin)
    return torch.cat([level, 3 * _detail(swap), 2 * blur(target - swap, 0.016), 2 * scene.uv, 2 * skin], 1)[WINDOW]


def polish_of(output: Tensor, swap: Tensor) -> Tensor:
    """(B, 3, 128, 128): the change in a swap's exposure that the polisher's output stands for."""
    gate, added = in_crop(output).split((1, 3), 1)
    return blur(added, 0.01) + blur(gate, 0.016) * _detail(swap)


def _noticed(change: Tensor, skin: Tensor) -> Tensor:
    """The change without its slight shading. Its colours and its broad light are kept whole."""
    bright, skin = resized(grey(change), 64), resized(skin, 64) + 1e-4
    broad = spread(bright, skin, 0.25)
    left_out = _SLIGHT**2 / (spread((bright - broad).square(), skin, 0.1, doubt=1e-6) + _SLIGHT**2)
    return change - (grey(change) - resized(broad, SIZE)) * resized(left_out, SIZE)


class Polish:
    def __init__(self, device: torch.device) -> None:
        weights, self.atlas = shipped("polisher"), face_model(device).atlas
        self.engine = Engine(weights.sha256, lambda: weights.load_into(Polisher()), device)

    def __call__(self, layers: Layers, correction: Correction) -> Correction:
        """Video goes without, to save time."""
        if layers.moving:
            return correction
        face = correction.shaded(layers.face, layers.window).clamp(0, 1)
        ours, theirs = to_exposure(face), to_exposure(layers.target.clamp(0, 1))
        swap, skin = torch.lerp(theirs, ours, layers.opacity), layers.scene.new_skin(self.atlas)
        (output,) = self.engine(seen_by_polisher(swap, theirs, layers.scene, skin))
        ours += _noticed(polish_of(output, swap), skin) * ramp(skin, 0, 0.3)
        return correction.brightened((to_colour(ours) - face) / exposure_slope(broad_of(layers.face)))
