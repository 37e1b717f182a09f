"""What a compact network does to a mesh render: a flow, a gate on detail and an exposure.

The networks work on the face's part of a 128 px crop and only correct, so fine detail stays at the target's resolution.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from swapcli.faces.crops import Crops
from swapcli.generators.colour import saturation
from swapcli.generators.detail import grain
from swapcli.generators.imaging import blur, constant, exposure_slope, grey, pixel_grid, ramp, to_exposure
from swapcli.generators.keys import glided
from swapcli.generators.scene import Scene
from swapcli.generators.window import Window
from swapcli.resample import resized, sample

SIZE = 128
WINDOW = np.s_[..., 28:124, 16:112]  # the part of that crop which the networks see
_AROUND = (16, 16, 28, 4)
_MOST_FLOW = 0.05
_PORES, _SHOWS_PORES = 160, 320  # crop sizes: pores are finer than the first, and show above the second
_TINT = 0.3  # colour counts for less than brightness, since a stain shows more than a shadow


@dataclass(frozen=True)
class Correction:
    flow: Tensor  # (B, 2, 32, 32)
    shading: Tensor  # (B, 4, 128, 128): the gate, then the exposure
    strength: float  # how far the face covers the target

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, flow=self.flow[rows], shading=self.shading[rows])

    def origins(self) -> Tensor:
        """(B, 2, 128, 128): sampling a picture there carries out the flow."""
        return pixel_grid(SIZE, self.flow.device) + resized(self.flow, SIZE)

    def nudges(self, mesh: Tensor) -> Tensor:
        """The flow as a move of the vertices (B, V, 3), which spares a large picture another resampling."""
        return F.pad(-sample(self.flow, mesh[..., :2].mT[..., None])[..., 0].mT, (0, 1))

    def brightened(self, exposure: Tensor) -> Self:
        """By (B, 1 or 3, 128, 128)."""
        return replace(self, shading=self.shading + F.pad(exposure.expand(-1, 3, -1, -1), (0, 0, 0, 0, 1, 0)))

    def for_nudged(self, targets: Crops) -> Self:
        """For a mesh that has been nudged already, and for each of the targets."""
        shading = sample(self.shading, self.origins())
        return replace(self, flow=glided(self.flow, targets, "flow"), shading=glided(shading, targets, "shading"))

    def shaded(self, face: Tensor, window: Window) -> Tensor:
        gate, exposure = self.shading.split((1, 3), 1)
        small = window.coarse(face, SIZE)
        broad = broad_of(small)
        nose_and_cheeks = to_exposure(broad[..., 68:84, 48:80].mean((2, 3), keepdim=True))
        exposure = torch.lerp(grey(exposure), exposure, saturation(nose_and_cheeks))  # black and white stays so
        # The gate can smooth away any detail, but strengthens only what the network saw, and only its brightness.
        less, more = gate.clamp_max(0), gate.clamp_min(0)
        change = torch.cat([1 + less, exposure * exposure_slope(broad) - less * broad + more * grey(small - broad)], 1)
        change = window.fine(change)
        shaded = torch.addcmul(change[:, 1:], change[:, :1], face)
        if window.size > _SHOWS_PORES:  # the network never saw them, and without them skin looks like wax
            shaded.addcmul_(1 - change[:, :1], grain(face, _PORES / window.size))
        return shaded


def broad_of(face: Tensor) -> Tensor:
    """What the gate leaves of a face at 128 px, and what the exposure acts on."""
    return blur(face, 0.025).clamp(0, 1)


@constant
def _fade(device: torch.device) -> Tensor:
    """Corrections die out towards the window's edge."""
    return ramp(pixel_grid(96, device).abs().amax(1, keepdim=True), 1, 0.9)


def in_crop(output: Tensor) -> Tensor:
    """A network's maps (B, C, 96, 96) as maps of the whole crop."""
    return F.pad(output.float() * _fade(output.device), _AROUND)


def below_brows(uv: Tensor) -> Tensor:
    """For places in the atlas. Any higher, shading for likeness would paint the source's hairline."""
    across, down = uv.split(1, 1)
    return ramp(down - 0.16 * across.square(), -0.78, -0.62)


def correction_of(output: Tensor, scene: Scene, strength: float = 1) -> Correction:
    """From a network's output (B, 6, 96, 96). Zero changes nothing."""
    flow, gate, exposure = in_crop(output).split((2, 1, 3), 1)
    # Seen large, a network's single pixels are a chequerboard, its fine colour is noise, and shading on the outline
    # is a second jaw line.
    inner = resized(ramp(blur(resized(scene.on_mesh, 64), 0.045), 0.7, 1) * below_brows(resized(scene.uv, 64)), SIZE)
    bright, tint = blur(grey(exposure), 0.011), blur(resized(exposure - grey(exposure), 64), 0.035)
    shading = torch.cat([(blur(gate, 0.016) * inner).tanh(), (bright + _TINT * resized(tint, SIZE)) * inner], 1)
    return Correction(blur(resized(flow, 32), 0.04).tanh() * scene.free() * (_MOST_FLOW * strength), shading, strength)
