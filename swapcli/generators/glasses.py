"""Putting the new face behind a target's glasses: under the lenses' tint, and right up to the rims."""

from torch import Tensor

from swapcli.generators.cover import wears_glasses
from swapcli.generators.imaging import blur, grey, ramp, spread, to_exposure
from swapcli.generators.window import Window
from swapcli.networks.parser import FACE, SIZE, Part

_SKIN, _PALE_RIM, _DARK_RIM = 0.15, 0.7, 1.7  # differences in exposure from the skin nearby
_CLEAR = 0.12  # a lens that seems to darken no more than this has no tint


def put_behind_glasses(target: Tensor, parts: Tensor, exposure: Tensor, visible: Tensor, window: Window) -> Tensor:
    """Change the new face's `exposure` in place, and say where it is `visible` now."""
    if not (worn := wears_glasses(parts)).any():
        return visible
    own, lens = to_exposure(target.clamp(0, 1)), parts[:, Part.LENS, None] * worn
    small, seen = window.coarse(own, SIZE), window.coarse(visible, SIZE).square()
    near = ramp(blur(lens, 0.05), 0.02, 0.1)

    darker = spread(small - window.coarse(exposure, SIZE), lens * seen, 0.12, doubt=0.01)
    tinted = ramp(grey(darker), -_CLEAR, -3 * _CLEAR)
    behind = ramp(blur(lens + parts[:, Part.EYE, None] * near, 0.015), 0.2, 0.7)
    exposure += window.fine(darker * tinted * behind)

    # The parts are too coarse to tell a rim from the skin beside it, but colour can. What is painted there
    # keeps the target's detail, which may be a wire or a glint.
    detail = own - window.fine(spread(small, seen, 0.025, doubt=1e-6))
    doubtful = window.fine(near * ramp(parts[:, FACE].sum(1, keepdim=True), 0.1, 0.3)) * (1 - visible)
    # Pixel by pixel, only a dark rim can be told: a pale one would break into specks.
    contrast = grey(detail.square())
    nearby = window.fine(blur(window.coarse(contrast.clamp_max(_PALE_RIM**2), SIZE), 0.014)).sqrt()
    added = doubtful * ramp(nearby, _PALE_RIM, _SKIN) * ramp(contrast, _DARK_RIM**2, _PALE_RIM**2)
    exposure.addcmul_(detail, added / (visible + added).clamp_min(1e-3))
    return visible + added
