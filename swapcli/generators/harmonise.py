"""Giving a corrected swap the shading that belongs to the target's moment: smile lines, shut lids, shouts, shadows.

The networks are paid for likeness, so they keep the source's smile lines and light up shadows.
"""

from dataclasses import replace

import torch
from torch import Tensor

from swapcli.faces.pose import gaps, lid_gaps
from swapcli.generators.borrow import gape_of
from swapcli.generators.correction import Correction, broad_of
from swapcli.generators.detail import grain
from swapcli.generators.excess import excess_light, ghost_of_glasses, pallor
from swapcli.generators.face_model import MODEL_RESOLUTION, FaceModel
from swapcli.generators.imaging import average, brightness_of, exposure_slope, grey, pixel_grid, ramp, spread
from swapcli.generators.lighting import broad_light
from swapcli.generators.mesh import Layers
from swapcli.generators.shave import beard_of
from swapcli.resample import sample

_GRID = 64
_SERIOUS, _BEAMING = 0.51, 0.78  # the mouth's width, as a share of the span of the eyes
_DEEPEST = 0.8  # in exposure. A line that is darker is a hair
_PALEST_EYES = 0.2  # how much a network may lighten them. More washes them out


def harmonised(layers: Layers, correction: Correction, model: FaceModel, anonymous: bool = False) -> Correction:
    """An `anonymous` target lends no lines or grain, since they would tell who it is."""
    wider = _smile(layers.scene.mesh) - _smile(model.shape.decode(layers.source.shape))
    folds = ramp(sample(model.atlas.depth("folds", _GRID), layers.uv), -0.05, 0.06) * ramp(wider.abs(), 0.15, 0.7)
    flank = _flank(layers, model)
    beard = beard_of(layers.source, model)
    thick = ramp(beard, 0.55, 0.95)  # it would be shaded away
    folds, flank = folds * (1 - thick) * (not anonymous), flank * (1 - thick * ramp(layers.uv[:, 1:], -0.1, 0.2))
    gate, exposure = (correction.shading * (1 - flank)).split((1, 3), 1)  # there, a network draws a second outline
    exposure = exposure - ghost_of_glasses(exposure, layers, model)
    if layers.source.resolution > MODEL_RESOLUTION:  # sharpened, a real photo's detail turns harsh
        gate = gate.clamp_max(0)
    eyes = ramp(sample(model.atlas.depth("eyes", _GRID), layers.uv), -0.11, -0.03)
    gate = gate.maximum(0.82 * eyes - 1)  # blurred, they look dead
    exposure = exposure - eyes * (grey(exposure) - _PALEST_EYES).relu()
    # The source's lines, and its streaks on the flank, are too fine to be shaded away.
    gate = gate - (gate + 1) * flank.maximum(folds * (0.8 * (wider < 0)))
    correction = replace(correction, shading=torch.cat([gate, exposure], 1))
    swap = correction.shaded(layers.face, layers.window)
    ours, theirs = brightness_of(swap), brightness_of(layers.target)
    # Dark lines by a serious mouth are a moustache or a hair.
    lines = (_lines(theirs, layers).maximum(torch.where(wider > 0, -_DEEPEST, -0.12)) - _lines(ours, layers)) * folds
    change = lines + _shadows(ours + lines, theirs, layers, model)
    change = change - excess_light(ours, exposure, layers, model) - pallor(swap, beard, layers, model)
    if flank.any():  # only blurred, so that no mole or scar of the target's comes through
        lacking = spread(layers.target - swap, layers.opacity, 0.025, doubt=1e-3)
        lacking = lacking + grain(layers.target, 0.3) * (not (layers.moving or anonymous))  # or the cheek is wax
        change = change + flank * (lacking / exposure_slope(broad_of(layers.face)) - change)
    return correction.brightened(change)


def with_open_mouth(layers: Layers, correction: Correction) -> Correction:
    """Around a shout, recognisers ask for the shut mouth that they miss."""
    around = gape_of(layers.scene.mesh) * ramp(layers.uv[:, 1:], 0.1, 0.3)
    return replace(correction, shading=correction.shading * (1 - 0.6 * around))


def with_shut_lids(layers: Layers, correction: Correction, model: FaceModel) -> Correction:
    """Nothing of an open eye may be painted on them. A blink is too quick for a video's key frames."""
    shut = ramp(lid_gaps(layers.scene.mesh).mean(1), 0.06, 0.04)[:, None, None, None]
    if layers.moving or not shut.any():
        return correction
    lids = ramp(sample(model.atlas.depth("lids", _GRID), layers.uv), -0.05, 0.02) * shut
    correction = replace(correction, shading=correction.shading * (1 - lids))
    lacking = brightness_of(layers.target) - brightness_of(correction.shaded(layers.face, layers.window))
    return correction.brightened(_lines(lacking, layers) * lids)


def _smile(mesh: Tensor) -> Tensor:
    return ((gaps(mesh)[:, 3, None, None, None] - _SERIOUS) / (_BEAMING - _SERIOUS)).clamp(0, 1)


def _flank(layers: Layers, model: FaceModel) -> Tensor:
    """The outer cheek that a turned head shows. The source's photo saw it edge-on and in shade, so it is a smear."""
    source, yaw = layers.source, layers.direction[:, :1]
    seen = (source.nearness(layers.direction)[:, 0] * source.direction[..., 0].abs()).sum(1, keepdim=True)
    side = pixel_grid(_GRID, yaw.device)[:, :1] * yaw.sign()[..., None, None]
    outer = ramp(model.atlas.depth("face", _GRID), 0.5, 0.18) * ramp(model.atlas.depth("eyes", _GRID), -0.17, -0.33)
    return sample(outer * ramp(side, 0.25, 0.55) * ramp(yaw.abs() - seen / 2, 0.13, 0.38)[..., None, None], layers.uv)


def _lines(bright: Tensor, layers: Layers) -> Tensor:
    """What is neither the skin's grain nor the broad light."""
    band = spread(bright, layers.opacity, 0.008) - broad_light(bright, layers.opacity)
    return (band / _DEEPEST).tanh() * _DEEPEST


def _shadows(ours: Tensor, theirs: Tensor, layers: Layers, model: FaceModel) -> Tensor:
    """Zero or less. Faces are nearly symmetric, so what is dark on only one side of the target is its light."""
    positions = model.atlas.positions(layers.scene.mesh, _GRID)
    ours, theirs, visible = sample(torch.cat([ours, theirs, layers.scene.visible], 1), positions).split(1, 1)
    visible = visible.maximum(ramp(theirs, -2, -2.4))  # the parser takes a black shadow for an object
    seen = visible * model.atlas.skin(_GRID) * ramp(model.facing(positions), 0.1, 0.4)
    both, sided = seen * seen.flip(3), (theirs - theirs.flip(3)) / 2
    side_lit = ramp(average(sided.square(), both).sqrt(), 0.3, 0.55)
    lacking = spread(sided - (ours - ours.flip(3)) / 2, both, 0.035, doubt=0.15).clamp_max(0)
    inner = ramp(model.atlas.depth("face", _GRID), 0, 0.1)
    return sample(lacking * ramp(sided, 0.15, -0.15) * inner * side_lit, layers.uv)
